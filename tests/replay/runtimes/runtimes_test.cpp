#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/runtimes/runtime.hpp"
#include "tests/replay/userspace/captures.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

using Names = std::map<std::string, std::string>;

std::string beside_this_file(const std::string& name) {
  return std::filesystem::path(__FILE__).replace_filename(name);
}

ProcessCapture runtime_capture(const std::string& name) {
  return replay::unpack(beside_this_file(name + ".capture"));
}

Reading reading_of(const ProcessCapture& capture) {
  return Reading::decode(parsers::read_runtime(capture.request, capture.replay()));
}

TEST_CASE("each captured backend waits for one that pg_blocking_pids named") {
  const std::string name = "postgresql" + std::to_string(GENERATE(range(13, 19)));
  INFO(name);
  const Reading reading = reading_of(runtime_capture(name));
  const std::vector<std::string> lines =
      split(read_file(beside_this_file(name + ".blockers")).value_or(""), "\n");
  REQUIRE((lines.size() == 5 && reading.waits.size() == 5));
  std::multiset<std::string> told;
  for (const std::string& line : lines) {
    const std::vector<std::string> pids = split(line, " ");
    const auto wait = std::ranges::find(reading.waits, std::stoi(pids[0]), &ProgramWait::thread);
    REQUIRE(wait != reading.waits.end());
    CHECK(std::count(pids.begin() + 1, pids.end(), std::to_string(wait->holder)) == 1);
    told.insert(split(wait->lock, " ").front() + " " + split(wait->lock, " ").back() + "/" + wait->condition);
  }
  CHECK(told == std::multiset<std::string>{"transactionid ShareLock/idle in a transaction",
                                           "tuple ExclusiveLock/", "tuple ExclusiveLock/",
                                           "advisory ExclusiveLock/idle", "advisory ShareLock/"});
}

TEST_CASE("captured Java threads wait for their owners, by their full names") {
  const std::string name = GENERATE("openjdk21", "openjdk25");
  INFO(name);
  const Reading reading = reading_of(runtime_capture(name));
  Names owners;
  for (const ProgramWait& wait : reading.waits) {
    owners[reading.thread(wait.thread)->name] = wait.holder != 0 ? reading.thread(wait.holder)->name : "";
    if (wait.kind == &waits::java_monitor) CHECK(wait.lock == "Locks$Ledger");
    CHECK(!reading.thread(wait.thread)->frames.empty());
  }
  CHECK(owners == Names{{"http-request-handler-0", "nightly-report-generator-é"},
                        {"http-request-handler-1", "nightly-report-generator-é"},
                        {"waiter-for-the-reentrant-lock", "holder-of-the-reentrant-lock"},
                        {"writer", ""},
                        {"left", "right"},
                        {"right", "left"}});
}

TEST_CASE("captured Python threads are listed by the line that waits, and pools are not") {
  const std::string name = "python3." + std::to_string(GENERATE(range(8, 15)));
  INFO(name);
  const Reading reading = reading_of(runtime_capture(name));
  Names owners;
  for (const ProgramWait& wait : reading.waits)
    owners[wait.lock] = wait.holder != 0 ? reading.thread(wait.holder)->frames.at(2) : "";
  CHECK(owners == Names{{"post (/scratch/threads_scene.py:21)", ""},
                        {"audit (/scratch/threads_scene.py:26)", ""},
                        {"refill (/scratch/threads_scene.py:30)", "refill (/scratch/threads_scene.py:32)"}});
  CHECK((reading.global_lock != 0 && reading.global_holder == 0));
}

TEST_CASE("an unknown version gives a reason and no owner") {
  const auto [name, reason] = GENERATE(table<std::string, std::string>(
      {{"postgresql18", "PostgreSQL 99 is not a version"}, {"python3.13", "Python 3.99 is not a version"}}));
  ProcessCapture capture = runtime_capture(name);
  RuntimeRequest request = RuntimeRequest::decode(capture.request);
  // A memo begins with the version.
  request.memo[0] = 99;
  capture.request = request.encode();
  CHECK_THROWS_WITH(reading_of(capture), Has(reason));
}

TEST_CASE("a process that only looks like a runtime gives a reason and no owner") {
  for (const Runtime* const& runtime : all_runtimes()) {
    ProcessCapture capture = runtime_capture(runtime == &runtimes::cpython ? "openjdk21" : "python3.14");
    RuntimeRequest request = RuntimeRequest::decode(capture.request);
    request.runtime = static_cast<uint32_t>(&runtime - all_runtimes().data());
    capture.request = request.encode();
    CHECK_THROWS_WITH(reading_of(capture), Has("it is not"));
  }
}

TEST_CASE("damaged memory of a runtime gives the right owner or none") {
  const std::string name = GENERATE("postgresql13", "postgresql18", "openjdk21", "openjdk25", "python3.8",
                                    "python3.11", "python3.14");
  INFO(name);
  const ProcessCapture whole = runtime_capture(name);
  std::map<int32_t, int32_t> right;
  std::set<int32_t> threads;
  for (const ProgramWait& wait : reading_of(whole).waits) {
    right[wait.thread] = wait.holder;
    threads.insert({wait.thread, wait.holder});
  }
  threads.erase(0);
  std::mt19937_64 random(3);
  int changed = 0;
  for (int round = 0; round < 30; ++round) {
    ProcessCapture capture = whole;
    for (int count = 0; count < 20 * (round + 1); ++count) replay::damage(capture, random);
    const std::vector<ProgramWait> found = unless_torn([&] { return reading_of(capture).waits; });
    changed += found.size() != right.size() ? 1 : 0;
    // An id that is none of the program's threads is refused when it is looked up.
    for (const ProgramWait& wait : found) {
      if (right.contains(wait.thread) && threads.contains(wait.holder))
        REQUIRE(wait.holder == right[wait.thread]);
    }
  }
  CHECK(changed > 0);
}

TEST_CASE("an owner counts only if two looks agree on it") {
  const auto wait = [](int32_t thread, uint64_t lock, int32_t holder) {
    return ProgramWait{thread, &waits::java_lock, lock, "", "", holder};
  };
  CHECK(agreed({wait(1, 7, 5), wait(2, 7, 5), wait(3, 7, 5), wait(4, 7, 5)},
               {wait(1, 7, 5), wait(2, 7, 6), wait(3, 8, 5)}) == std::vector{wait(1, 7, 5), wait(2, 7, 0)});
}

}  // namespace
}  // namespace kerntop
