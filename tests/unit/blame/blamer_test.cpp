#include "collectors/tabs/blame/blamer.hpp"

#include "tests/unit/blame/made_up_disks.hpp"

namespace kerntop::made_up {
namespace {

constexpr Value kMachineBytes = 2048 * kMebibyte;

// A machine whose cgroups' keys are their places in `cgroups`.
class Machine : public LimitSource {
 public:
  std::vector<limit_record> list() override { return records; }
  LabelPtr cgroup(uint64_t key) override { return named_label(cgroups.at(key)); }
  std::vector<LabelPtr> details(std::vector<LabelPtr> asked) override {
    for (LabelPtr& label : asked)
      label = named_label(label->name, {{"refaults", refaults_per_second * seconds_}});
    return asked;
  }
  std::string vmstat() override {
    std::string text = fmt::format("nr_active_file {}\n", cache_bytes / page_bytes());
    for (const auto& [key, count] : counts_per_second) text += fmt::format("{} {}\n", key, count * seconds_);
    return text;
  }

  Task start(int32_t pid, const std::string& name, const std::string& path = "/", int32_t parent = 1) {
    const auto key = static_cast<uint64_t>(pid) + 1000;
    TaskUpdate update{.key = key, .process_key = key, .global_tid = pid, .tid = pid, .pid = pid};
    update.parent_pid = parent;
    update.comm = update.process_comm = name;
    update.cgroup = named_label(path);
    tasks_.apply(update);
    return tasks_.by_key(key).value_or(ThreadInfo()).task;
  }

  void set_size(const Task& task, Value mebibytes) {
    std::erase_if(records, [&](const limit_record& each) { return each.task == task.thread->key; });
    records.push_back({.task = task.thread->key,
                       .type = LIMIT_PROCESS_SIZE,
                       .value = static_cast<uint64_t>(mebibytes * kMebibyte)});
  }

  // Lets a second pass. Each limit whose `hits` is not 0 is hit again.
  void second(DiskBatch disks = {}) {
    ++seconds_;
    for (limit_record& record : records) record.hits += record.hits != 0 ? 1 : 0;
    limits_.update(seconds_ * kSecond, true, {std::make_shared<DiskBatch>(disks)});
    shares_ = &storage_.second(std::move(disks));
  }

  // Such as "memory, swap-in: hog 100%".
  std::string accused(const Task& victim, const Stall& stall, const ThreadEvidence& evidence = {}) {
    charges = Blamer(tasks_, limits_, *shares_, seconds_ * kSecond).blame({victim, stall, evidence});
    std::string text = fmt::format("{}, {}:", cause_name(charges.at(0).cause), charges[0].wait->name);
    Value sum_ns = 0;
    for (const Charge& charge : charges) {
      sum_ns += charge.caused_ns;
      text +=
          fmt::format(" {} {:.0f}%", charge.culprit.label->name,
                      100.0 * static_cast<double>(charge.caused_ns) / static_cast<double>(stall.total_ns()));
    }
    REQUIRE(sum_ns == stall.total_ns());
    return text;
  }

  std::string accused_for_page(const Task& victim, const char* function,
                               time_kind kind = TIME_BLOCKED_FAULT) {
    const Stall stall = kind == TIME_BLOCKED_FAULT ? Stall{.fault_ns = kSecond} : Stall{.io_ns = kSecond};
    return accused(
        victim, stall,
        {.sleeps = {{.kind = kind, .words = words_for({function}), .moments = UINT64_MAX, .weight = 1}}});
  }

  void thrash() {
    cache_bytes = 20 * kMebibyte;
    counts_per_second = {{"pgscan_kswapd", 9000},
                         {"pswpin", 900},
                         {"pswpout", 900},
                         {"workingset_refault_file", 900},
                         {"pgpgin", 8000}};
  }

  std::vector<limit_record> records;
  std::vector<std::string> cgroups{"/pod", "/pod/app"};
  std::vector<std::pair<std::string, Value>> counts_per_second;
  Value cache_bytes = kMachineBytes / 2;
  Value refaults_per_second = 0;
  std::vector<Charge> charges;  // the latest

 private:
  TaskTable tasks_{Filter()};
  Limits limits_{tasks_, *this, kMachineBytes};
  Storage storage_;
  DiskShares* shares_ = nullptr;
  Value seconds_ = 0;
};

ThreadEvidence behind_holder(const Task& holder) {
  return {.sleeps = {{.kind = TIME_BLOCKED_LOCK,
                      .words = words_for({"ext4_map_blocks"}),
                      .holder = holder.thread->key,
                      .holder_certain = true,
                      .weight = 1}}};
}

TEST_CASE("a wait for a CPU goes to those who ran, each with its own cgroup and container") {
  Machine machine;
  const Task web = machine.start(10, "web", "/system.slice/web.service");
  const Task hog = machine.start(11, "hog", "/system.slice/backup.service");
  machine.second();
  CHECK(machine.accused(web, {.queued_ns = kSecond}, {.rivals = {{hog.thread->key, 3}}, .interrupted = 1}) ==
        "cpu, run queue: hog 75% [interrupts] 25%");
  CHECK(machine.charges[0].culprit.cgroup->name == "/system.slice/backup.service");
  CHECK(machine.charges[0].culprit.label->text("container") == "backup.service");
  CHECK(machine.accused(web, {.queued_ns = kSecond}) == "cpu, run queue: [unknown] 100%");
}

TEST_CASE("every part of a stall is dealt out, also without evidence") {
  Machine machine;
  const Task app = machine.start(10, "app");
  machine.second();
  const ListedWait listed{.kind = &waits::full_pipe, .root = machine.start(11, "reader"), .certain = true};
  machine.accused(app, {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 0, 0, &listed});
  CHECK(machine.charges.size() == 12);
  CHECK(machine.accused(app, {.listed_ns = kSecond, .listed = &listed}) == "peer, full pipe: reader 100%");
}

TEST_CASE("a quota is that of the cgroup whose limit is being hit, not the tightest") {
  Machine machine;
  const Task app = machine.start(10, "app", "/pod/app");
  machine.records = {{app.thread->key, LIMIT_CPU_MAX, 1, 10, 100, 0, 0},
                     {app.thread->key, LIMIT_CPU_MAX, 0, 50, 100, 0, 7}};
  machine.second();
  machine.accused(app, {.throttled_ns = kSecond});
  CHECK(machine.charges[0].culprit.cgroup->name == "/pod/app");
  machine.second();
  CHECK(machine.accused(app, {.throttled_ns = kSecond}) == "quota, CPU quota: [cpu.max] 100%");
  CHECK(machine.charges[0].culprit.cgroup->name == "/pod");
}

TEST_CASE("memory.max is blamed for pages that are read again, and not for a stream") {
  for (const Value refaults : {1000, 0}) {
    Machine machine;
    const Task app = machine.start(10, "app", "/pod/app");
    machine.records = {{app.thread->key, LIMIT_MEMORY_MAX, 0, 1000, 0, 1000, 1}};
    machine.refaults_per_second = refaults;
    for (int second = 0; second < 2; ++second)
      machine.second({.uses = {requests(app, kSda, 900, 1000, 4 * kMebibyte, DISK_READ)}});
    CHECK(machine.accused_for_page(app, "filemap_read", TIME_BLOCKED_IO) ==
          (refaults > 0 ? "memory, page read: [memory.max] 100%" : "disk, page read: app 100%"));
    CHECK(machine.accused(app, {.reclaim_ns = kSecond}) == "memory, memory reclaim: [memory.max] 100%");
  }
}

TEST_CASE("when the machine thrashes, the hog is the culprit and never waits behind its victim") {
  Machine machine;
  const Task hog = machine.start(10, "hog");
  const Task db = machine.start(11, "db");
  const Task shell = machine.start(12, "sh");
  machine.thrash();
  machine.set_size(hog, 1800);
  // Its heap churns, which must not make it a taker.
  for (const Value size : {300, 320}) {
    machine.set_size(db, size);
    machine.second({.uses = {requests(db, kSda, 900), requests(hog, kSda, 100), requests(shell, kSda, 100)}});
  }
  CHECK(machine.accused_for_page(hog, "do_swap_page") == "memory, swap-in: hog 100%");
  CHECK(machine.accused_for_page(db, "do_swap_page") == "memory, swap-in: hog 85% db 15%");
  CHECK(machine.accused_for_page(shell, "filemap_read", TIME_BLOCKED_IO) ==
        "memory, page read: hog 85% db 15%");
  CHECK(!machine.charges[0].culprit.label->flag("certain"));
  const Task kswapd = machine.start(13, "kswapd0", "/", 2);
  CHECK(machine.accused(db, {.queued_ns = kSecond}, {.rivals = {{kswapd.thread->key, 1}}}) ==
        "cpu, run queue: hog 85% db 15%");
}

TEST_CASE("a process that is seen to take the memory is the culprit before a larger one") {
  Machine machine;
  const Task db = machine.start(10, "db");
  const Task leak = machine.start(11, "leak");
  machine.thrash();
  machine.set_size(db, 1500);
  for (const Value size : {100, 400}) {
    machine.set_size(leak, size);
    machine.second();
  }
  CHECK(machine.accused_for_page(db, "filemap_fault") == "memory, major fault: leak 100%");
}

TEST_CASE("a hog that has run out of room to grow is still the culprit when a newcomer grows") {
  Machine machine;
  const Task hog = machine.start(10, "hog");
  const Task newcomer = machine.start(11, "newcomer");
  machine.thrash();
  for (Value second = 0; second < 40; ++second) {
    machine.set_size(hog, std::min<Value>(second * 600, 1800));
    machine.set_size(newcomer, second < 38 ? 0 : 200);
    machine.second();
  }
  CHECK(machine.accused_for_page(hog, "do_swap_page") == "memory, swap-in: hog 100%");
  CHECK(machine.accused_for_page(newcomer, "do_swap_page") == "memory, swap-in: hog 84% newcomer 16%");
}

TEST_CASE("a shortage that nobody stands out in is the machine's, and without one a fault is the disk's") {
  for (const bool is_short : {true, false}) {
    Machine machine;
    const Task app = machine.start(10, "app");
    if (is_short) machine.thrash();
    for (int second = 0; second < 2; ++second) machine.second({.uses = {requests(app, kSda, 900)}});
    CHECK(machine.accused_for_page(app, "filemap_fault") ==
          (is_short ? "memory, major fault: [memory] 100%" : "disk, major fault: app 100%"));
  }
}

TEST_CASE("a flusher's lock and CPU time go to the writer that it works for") {
  Machine machine;
  const Task db = machine.start(10, "db");
  const Task backup = machine.start(11, "backup");
  const Task flusher = machine.start(12, "kworker/u4:1", "/", 2);
  const Task idler = machine.start(13, "kworker/u4:2", "/", 2);
  const Task impostor = machine.start(14, "kworker/u4:3");
  machine.second({.uses = {requests(backup, kSda, 9000, 8, 8 * kMebibyte)},
                  .relays = {{flusher, true, kSda, 8 * kMebibyte}, {impostor, true, kSda, 8 * kMebibyte}}});
  const Stall on_lock{.kernel_lock_ns = kSecond};
  CHECK(machine.accused(db, on_lock, behind_holder(flusher)) == "lock, kernel lock: backup 100%");
  CHECK(
      (machine.charges[0].lock_site->name == "ext4_map_blocks" && machine.charges[0].device->name == "sda"));
  CHECK(machine.accused(db, on_lock, behind_holder(idler)) == "lock, kernel lock: kworker/u4:2 100%");
  CHECK(machine.accused(db, on_lock, behind_holder(impostor)) == "lock, kernel lock: kworker/u4:3 100%");
  CHECK(machine.accused(db, {.queued_ns = kSecond}, {.rivals = {{flusher.thread->key, 1}}}) ==
        "cpu, run queue: backup 100%");
  const ListedWait listed{.kind = &waits::kernel_lock, .device = kSda, .root = idler, .certain = true};
  CHECK(machine.accused(db, {.listed_ns = kSecond, .listed = &listed}) == "lock, kernel lock: backup 100%");
}

TEST_CASE("a stack names the limits that leave no other trace") {
  Machine machine;
  const Task app = machine.start(10, "app", "/pod");
  machine.second({.uses = {requests(app, kSda, 900)}});
  CHECK(machine.accused_for_page(app, "ioc_rqos_throttle", TIME_BLOCKED_IO) ==
        "disk, disk queue: [io.cost] 100%");
  CHECK(machine.charges[0].culprit.cgroup->name == "/pod");
  CHECK(machine.accused_for_page(app, "blkcg_iolatency_throttle", TIME_BLOCKED_IO) ==
        "disk, disk queue: [io.latency] 100%");
  CHECK(machine.accused_for_page(app, "balance_dirty_pages", TIME_BLOCKED_IO) ==
        "disk, dirty throttling: [dirty limit] 100%");
  CHECK(machine.accused_for_page(app, "nfs_wait_on_request", TIME_BLOCKED_IO) ==
        "other, network file system: [unknown] 100%");
}

}  // namespace
}  // namespace kerntop::made_up
