#include <filesystem>

#include "base/units.hpp"
#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/runtimes/go/messages.hpp"
#include "collectors/userspace/symbols/unwinder.hpp"
#include "tests/replay/userspace/captures.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

ProcessCapture capture_named(const std::string& name) {
  return replay::unpack(std::filesystem::path(__FILE__).replace_filename(name + ".capture"));
}

Goroutines goroutines_in(const ProcessCapture& capture) {
  return decode_goroutines(parsers::goroutines(capture.request, capture.replay()));
}

const GoroutineGroup& group_in(const Goroutines& found, const std::string& function) {
  const auto group = std::ranges::find_if(found.groups, [&](const GoroutineGroup& each) {
    return !each.frames.empty() && each.frames[0] == function;
  });
  INFO(function);
  REQUIRE(group != found.groups.end());
  return *group;
}

void replace_in_files(ProcessCapture& capture, const std::string& old_bytes, const std::string& new_bytes) {
  for (auto& file : capture.processes.begin()->second.files) {
    for (auto& [offset, run] : file.second) {
      if (const size_t at = run.find(old_bytes); at != std::string::npos)
        run.replace(at, new_bytes.size(), new_bytes);
    }
  }
}

}  // namespace

#ifdef __x86_64__
namespace {

NameAnswer names_in(const ProcessCapture& capture) {
  return decode_name_answer(parse_names(capture.request, capture.replay()), 1, 1);
}

}  // namespace

TEST_CASE("a captured stack is unwound without frame pointers, with what was inlined") {
  const NameAnswer names = names_in(capture_named("stack-plain"));
  CHECK(names.stacks[0] ==
        UserFrames{"wait_for_ever [inlined]", "post_entry", "audit", "run", "library_start"});
  CHECK(names.variables[0] == "ledger_lock+0x8");
}

TEST_CASE("callers are found above a library without frame information, past stale return addresses") {
  CHECK(names_in(capture_named("stack-library")).stacks[0] ==
        UserFrames{"library_pause", "library_wait", "post_entry", "audit", "run", "library_start"});
}

TEST_CASE("a damaged stack or program gives an answer within the limits") {
  const ProcessCapture whole = capture_named(GENERATE("stack-plain", "stack-library"));
  const UserFrames right = names_in(whole).stacks[0];
  std::mt19937_64 random(1);
  int changed = 0;
  for (int round = 0; round < 300; ++round) {
    ProcessCapture capture = whole;
    for (int count = 0; count <= round % 8; ++count) replay::damage(capture, random);
    changed += names_in(capture).stacks[0] != right ? 1 : 0;
  }
  CHECK(changed > 30);
}
#endif

TEST_CASE("captured goroutines are grouped by what they wait for, and where") {
  const std::string release = GENERATE("go1.19", "go1.22", "go1.23", "go1.25", "go1.26");
  INFO(release);
  const Goroutines found = goroutines_in(capture_named(release));
  CHECK(found.version.starts_with(release));
  CHECK(found.trouble.empty());
  const auto has = [&](const std::string& function, GoWait wait, int64_t count) {
    return group_in(found, function).wait == wait && group_in(found, function).count == count;
  };
  CHECK(has("main.(*ledger).post", GoWait::mutex, 5));
  CHECK(has("main.(*ledger).reprice", GoWait::write_lock, 1));
  CHECK(has("main.(*ledger).quote", GoWait::read_lock, 3));
  CHECK(has("main.work", GoWait::receive, 8));
  CHECK(has("main.tick", GoWait::sleep, 1));
  CHECK(has("main.supervise", GoWait::select, 1));
  CHECK(has("os.(*File).Read", GoWait::network, 1));
  // The eighth is main, in a system call. The runtime's own are left out.
  CHECK(found.groups.size() == 8);

  const GoroutineGroup& posts = group_in(found, "main.(*ledger).post");
  CHECK(group_in(found, "main.(*ledger).reprice").lock == posts.lock + 8);
  CHECK(group_in(found, "main.(*ledger).quote").lock == posts.lock + 8);
  // The capture was made three seconds after they began to wait.
  CHECK((posts.age_ns > 2 * kSecond && posts.age_ns < 10 * kSecond));
}

TEST_CASE("an unknown Go, or a program that only looks like Go, gives a reason and no goroutines") {
  const auto [real, forged, reason] = GENERATE(table<std::string, std::string, std::string>(
      {{"go1.26", "go1.99", "only Go 1.18 to 1.26 are known"},
       {"go1.26", "go1.24", "changing or damaged"},
       {" Go buildinf", " No", "only looks like a Go program"}}));
  ProcessCapture capture = capture_named("go1.26");
  replace_in_files(capture, real, forged);
  const Goroutines found = goroutines_in(capture);
  CHECK_THAT(found.trouble, Has(reason));
  CHECK(found.groups.empty());
}

TEST_CASE("goroutines whose lock cannot be found do not pass for running without a word") {
  ProcessCapture capture = capture_named("go1.26");
  const uint64_t semaphore = group_in(goroutines_in(capture), "main.(*ledger).post").lock + 4;
  const std::string word(reinterpret_cast<const char*>(&semaphore), sizeof semaphore);
  for (auto& [address, run] : capture.processes.begin()->second.memory) {
    for (size_t at = run.find(word); at != std::string::npos; at = run.find(word, at))
      run.replace(at, word.size(), word.size(), '\0');
  }
  const Goroutines found = goroutines_in(capture);
  CHECK_THAT(found.trouble, Has("the lock that some of them wait for was not found"));
  CHECK(group_in(found, "main.(*ledger).quote").count == 3);
}

TEST_CASE("damaged goroutines give no lock that was not there") {
  const ProcessCapture whole = capture_named(GENERATE("go1.19", "go1.26"));
  const uint64_t ledger = group_in(goroutines_in(whole), "main.(*ledger).post").lock;
  std::mt19937_64 random(2);
  int changed = 0;
  for (int round = 0; round < 100; ++round) {
    ProcessCapture capture = whole;
    for (int count = 0; count <= round % 8; ++count) replay::damage(capture, random);
    const Goroutines found = goroutines_in(capture);
    changed += found.groups.size() != 8 ? 1 : 0;
    for (const GoroutineGroup& group : found.groups) {
      // A damaged name may make one kind of lock pass for another, whose semaphore lies a little further in.
      if (group.waits_for_lock()) REQUIRE((group.lock >= ledger - 8 && group.lock <= ledger + 16));
    }
  }
  CHECK(changed > 5);
}

}  // namespace kerntop
