#include "collectors/tabs/blame/charges.hpp"

#include <filesystem>
#include <fstream>

#include "collectors/probes/stalls.hpp"
#include "collectors/tabs/blame/disk_shares.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

constexpr uint32_t kDisk = 8U << 20U;

DiskBatches requests_of(std::vector<DiskUse> uses, std::vector<DiskThrottle> throttles = {}) {
  return {std::make_shared<DiskBatch>(
      DiskBatch{0, std::move(uses), std::move(throttles), std::make_shared<Disks>()})};
}

DiskUse disk_use(const Task& task, Value on_device_ns, uint64_t moments = UINT64_MAX,
                 disk_owner type = OWNER_TASK) {
  return {.task = task,
          .owner_type = type,
          .device = kDisk,
          .on_device_ns = on_device_ns,
          .busy_ns = on_device_ns,
          .moments = moments};
}

long percent_for(const std::vector<Charge>& charges, const std::string& culprit) {
  double weight = 0;
  for (const Charge& charge : charges) weight += charge.culprit.label->name == culprit ? charge.weight : 0;
  return std::lround(weight * 100);
}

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

TEST_CASE("a wait for a disk goes to those who used it meanwhile") {
  const Task db = facts::task(1, 1, "db");
  DiskShares shares(requests_of({disk_use(db, 100, 0xff), disk_use(facts::task(2, 2, "backup"), 600, 0xffff),
                                 disk_use(facts::task(3, 3, "later"), 9000, 0xff00),
                                 disk_use(facts::task(4, 4, "jbd2"), 9000, 0xff, OWNER_KERNEL_THREAD)}));
  const std::vector<Charge> charges = shares.charges(db, {.moments = 0xff});
  CHECK(percent_for(charges, "backup") == 75);
  CHECK(percent_for(charges, "db") == 25);
  // A reader that sent this disk nothing may be reading from the network.
  const DiskShares::Wait read{WaitWords::Subject::page_read, kDisk};
  CHECK(percent_for(shares.charges(facts::task(5, 5, "nfs"), read), "[unknown]") == 100);
}

TEST_CASE("io.max gets the part of a wait that was not spent on the device") {
  const Task job = facts::task(1, 1, "job", "/batch/job");
  const Task outsider = facts::task(2, 2, "outsider", "/batched");
  DiskShares shares(requests_of({disk_use(job, 100), disk_use(outsider, 100)},
                                {{named_label("/batch"), kDisk, false, kUnknown, 20}}));
  shares.note_waiting(job, 1000);
  shares.note_waiting(outsider, 1000);
  CHECK(percent_for(shares.charges(job, {}), "[io.max]") == 90);
  CHECK(percent_for(shares.charges(outsider, {}), "[io.max]") == 0);
}

TEST_CASE("moments wrap round") {
  CHECK(moments_between(62 << 4U, 65 << 4U, 4) == 0xc000000000000003);
  CHECK(moments_between(64 << 4U, (64 << 4U) + 1, 4) == 1);
  CHECK(moments_between(0, 1000 << 4U, 4) == UINT64_MAX);
}

TEST_CASE("volumes on one disk compete") {
  namespace fs = std::filesystem;
  std::string root = fs::temp_directory_path() / "kerntop-disks-XXXXXX";
  REQUIRE(mkdtemp(root.data()) != nullptr);
  const auto device = [&](const fs::path& path, const char* number, const char* lower) {
    const fs::path folder = root / path;
    fs::create_directories(folder / "slaves");
    fs::create_directories(root + "/class");
    std::ofstream(folder / "dev") << number;
    if (path.has_parent_path()) std::ofstream(folder / "partition") << 1;
    if (lower != nullptr) fs::create_symlink(fs::path(root) / lower, folder / "slaves" / "lower");
    fs::create_symlink(folder, fs::path(root) / "class" / path.filename());
  };
  device("sda", "8:0", nullptr);
  device("sda/sda1", "8:1", nullptr);
  device("sdb", "8:16", nullptr);
  device("dm-0", "0:1", "sda/sda1");
  device("dm-1", "0:2", "dm-0");
  const Disks disks(root + "/class");
  fs::remove_all(root);
  CHECK(disks.whole(kDisk + 1) == kDisk);
  CHECK(disks.label(2)->name == "dm-1");
  CHECK(disks.compete(2, kDisk));
  CHECK(!disks.compete(2, kDisk + 16));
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
  CHECK(StallJudge(waits, requests_of({disk_use(times.task, 120)})).judge(times).async_io_ns == 120);
  waits->listed[times.task.thread->key] = {.age_ns = 400, .kind = &waits::full_pipe};
  const Stall stall = StallJudge(waits, {}).judge(times);
  CHECK(stall.listed_as(StallPart::other) == 400);
  CHECK(stall.idle_ns == 600);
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
