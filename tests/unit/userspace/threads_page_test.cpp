#include "base/text.hpp"
#include "collectors/tabs/threads/tab.hpp"
#include "findings/pages.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

LabelPtr stack_of(const std::vector<std::string>& frames) {
  return keyed_label(hash_text(join(frames, ";")), frames[0], {{"frames", frames}});
}

std::string threads_page(const SnapshotPtr& snapshot) {
  std::string page;
  for (const Section& section : pages::threads(Inquiry(facts::frame_of({snapshot}), {}, {})))
    page += section.title + "\n" + join(section.lines, "\n") + "\n";
  return page;
}

}  // namespace

TEST_CASE("the page folds like threads, and tells where the others run") {
  SnapshotBuilder builder(threads_spec());
  for (int32_t tid = 11; tid <= 15; ++tid) {
    facts::add(
        builder, facts::task(10, tid, "worker"),
        {named_label("read"), named_label(tid < 13 ? "pipe:[7]" : "unix:/run/db"),
         stack_of({"vfs_read", "do_syscall_64"}), stack_of({"read", "serve", "start_thread", "clone3"})},
        {1, 0});
  }
  const Task busy = facts::task(10, 10, "app");
  facts::add(builder, busy, {named_label("running")}, {1, 0});
  facts::add(builder, busy,
             {nullptr, nullptr, stack_of({"clear_user", "read_zero"}), stack_of({"read", "burn"})}, {0, 75});
  facts::add(builder, busy, {nullptr, nullptr, nullptr, stack_of({"sum", "main"})}, {0, 25});
  builder.health().note = "a caveat";
  CHECK(threads_page(builder.finish(kSecond)) == R"(What its 6 threads wait for
read on unix:/run/db, pipe:[7]: worker 11, worker 12, worker 13 and 2 more
  kernel: vfs_read
  user:   read < serve
running: app 10
Where it runs (100 samples, 75% in the kernel)
hottest functions: 75% clear_user (kernel), 25% sum
 75% user: read < burn
   75% kernel: clear_user < read_zero
 25% user: sum < main
note: a caveat
)");
}

TEST_CASE("the page stays short however many threads differ") {
  SnapshotBuilder builder(threads_spec());
  for (int32_t tid = 1; tid <= 1000; ++tid) {
    const LabelPtr stack = stack_of(std::vector<std::string>(64, "function_" + std::to_string(tid)));
    facts::add(builder, facts::task(1, tid, "worker"), {named_label("futex"), nullptr, stack, stack}, {1, 1});
  }
  const std::string page = threads_page(builder.finish(kSecond));
  CHECK(split(page, "\n").size() < 100);
  CHECK(page.find("other threads: futex (990)") != std::string::npos);
}

TEST_CASE("the page copes with labels and values that no collector makes") {
  std::mt19937_64 random(3);
  size_t pages = 0;
  for (int round = 0; round < 50; ++round)
    pages += threads_page(facts::random_snapshot(random, threads_spec())).empty() ? 0 : 1;
  CHECK(pages > 0);
  CHECK(threads_page(empty_snapshot(threads_spec(), State::off)).empty());
}

}  // namespace kerntop
