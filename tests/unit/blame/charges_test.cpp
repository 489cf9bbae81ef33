#include "collectors/tabs/blame/charges.hpp"

#include "collectors/probes/stalls.hpp"
#include "collectors/tabs/blame/wait_words.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

TEST_CASE("a stall is dealt out to the nanosecond, among few culprits") {
  std::mt19937_64 random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<Charge> charges;
    for (uint64_t count = random() % 60; count > 0; --count) {
      const auto pid = static_cast<int32_t>(1 + random() % 40);
      charges.push_back(
          {.culprit = CulpritLabels::of(facts::task(pid, pid, "rival", "/" + std::to_string(pid % 9)), true),
           .weight = static_cast<double>(random() % 3 * (random() % 1000))});
    }
    const auto stall_ns = static_cast<Value>(1 + (random() >> (24 + random() % 40)));
    const std::vector<Charge> dealt = deal(stall_ns, charges, {CulpritLabels::unknown()});
    Value sum = 0;
    for (const Charge& charge : dealt) sum += charge.caused_ns;
    REQUIRE(sum == stall_ns);
    REQUIRE(dealt.size() <= 13);
  }
}

TEST_CASE("small culprits keep their cgroup when they are folded") {
  std::vector<Charge> charges;
  for (int32_t pid = 1; pid <= 100; ++pid)
    charges.push_back({.culprit = CulpritLabels::of(facts::task(pid, pid, "cc1", "/ci"), true), .weight = 1});
  const std::vector<Charge> dealt = deal(kSecond, charges, {CulpritLabels::unknown()});
  CHECK(dealt[0].culprit.label->name == "[other]");
  CHECK(dealt[0].culprit.cgroup->name == "/ci");
  CHECK(dealt[0].caused_ns == 920 * kMillisecond);
}

TEST_CASE("moments wrap round") {
  CHECK(moments_between(62 << 4U, 65 << 4U, 4) == 0xc000000000000003);
  CHECK(moments_between(64 << 4U, (64 << 4U) + 1, 4) == 1);
  CHECK(moments_between(0, 1000 << 4U, 4) == UINT64_MAX);
}

TEST_CASE("a stack's purpose names a wait before its means") {
  CHECK(words_for({"folio_wait_writeback", "shrink_folio_list", "try_to_free_pages"}).words->name ==
        "memory reclaim");
  CHECK(words_for({"jbd2_log_wait_commit", "ext4_sync_file"}).words->name == "journal commit");
  CHECK(words_for({"filemap_read", "nfs_file_read"}).subject == WaitWords::Subject::elsewhere);
  CHECK(words_for({"msleep", "probe"}).words->name == "msleep");
  CHECK(words_for({}).words == nullptr);
}

TEST_CASE("a listed thread is not idle, and an asynchronous wait is I/O only with requests in flight") {
  ThreadTimes times{facts::task(1, 1, "app")};
  times.time_ns[TIME_SLEEP] = 700;
  times.time_ns[TIME_SLEEP_ASYNC] = 300;
  auto waits = std::make_shared<Waits>();
  CHECK(StallJudge(waits, {}).judge(times).idle_ns == 1000);
  const auto requests =
      std::make_shared<DiskBatch>(DiskBatch{.uses = {{.task = times.task, .busy_ns = 120}}});
  CHECK(StallJudge(waits, {requests}).judge(times).async_io_ns == 120);
  waits->listed[times.task.thread->key] = {.age_ns = 400, .kind = &waits::full_pipe};
  const Stall stall = StallJudge(waits, {}).judge(times);
  CHECK(stall.listed_as(StallPart::other) == 400);
  CHECK(stall.idle_ns == 600);

  times.latest_kind = TIME_RUNNABLE;
  waits->listed[times.task.thread->key] = {.age_ns = 5000, .kind = &waits::posix_lock, .is_retried = true};
  CHECK(StallJudge(waits, {}).judge(times).listed_as(StallPart::lock) == 700);
}

TEST_CASE("stolen time is stall, and system time is a part of the run") {
  thread_sample sample{};
  sample.clock.first_ns = 1;
  sample.clock.since_ns = 1001;
  sample.clock.time_ns[TIME_RUN] = 1000;
  sample.cpu_stall_ns[CPU_STOLEN] = 300;
  sample.user_ticks_ns = 12;
  sample.system_ticks_ns = 4;
  ThreadTimes times = ThreadLedger().settle(sample, 1001);
  times.task = facts::task(1, 1, "app");
  const Stall stall = StallJudge(nullptr, {}).judge(times);
  CHECK(stall.total_ns() == 300);
  CHECK(stall.work_ns == 700);
  CHECK(times.system_ns == 250);
}

}  // namespace
}  // namespace kerntop
