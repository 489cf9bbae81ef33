#include "collectors/tabs/disk/tab.hpp"
#include "findings/explanation.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/test.hpp"

namespace kerntop::made_up {
namespace {

std::vector<Finding> stalls_among(const std::vector<Blamed>& all) { return findings_in({blame(all)}); }

TEST_CASE(
    "a process that others hurt comes before one that competes with itself, and before a kernel thread") {
  Task worker = process(9, "kworker");
  auto marked = std::make_shared<Label>(*worker.process);
  marked->fields.push_back({"kernel_thread", true});
  worker.process = marked;
  const auto found = stalls_among({{process(1, "pool"), rival(1, "pool"), 900},
                                   {worker, rival(3, "hog"), 900},
                                   {process(2, "web"), rival(3, "hog"), 200}});
  REQUIRE(found.size() == 2);
  CHECK(found[0].sentence == "web 2 spent 20% of its time waiting for a CPU, behind hog 3.");
  CHECK((found[0].culprit.pid == 3 && found[0].victims.size() == 2 && found[0].victims[1].name == "kworker"));
}

TEST_CASE("friction is no finding") {
  CHECK(stalls_among({{process(1, "web"), rival(2, "cron"), 30},
                      {process(3, "redis"), CulpritLabels::named({Culprit::Kind::interrupts}), 200},
                      {process(4, "pool"), rival(4, "pool"), 300},
                      {process(5, "timer"), CulpritLabels::unknown(), 400}})
            .empty());
}

TEST_CASE("a culprit that is partly a guess is named once") {
  const Task web = process(1, "web");
  CHECK(stalls_among(
            {{web, rival(2, "backup"), 600}, {web, CulpritLabels::of(process(2, "backup"), false), 400}})
            .at(0)
            .sentence == "web 1 spent 100% of its time waiting for a CPU, 60% of it behind backup 2.");
}

TEST_CASE("two hogs that overtake each other stay one finding") {
  const auto finding = [](Value first, Value second) {
    const Task web = process(1, "web");
    return stalls_among({{web, rival(2, "one"), first}, {web, rival(3, "two"), second}}).at(0);
  };
  CHECK(finding(330, 270).id == finding(270, 330).id);
  CHECK(finding(270, 330).sentence ==
        "web 1 spent 60% of its time waiting for a CPU, 45% of it behind one 2 and 55% behind two 3.");
}

TEST_CASE("many small culprits are named by their cgroup") {
  std::vector<Blamed> all;
  for (int32_t pid = 10; pid < 20; ++pid) all.push_back({process(1, "web"), rival(pid, "cc1", "/ci"), 50});
  CHECK(stalls_among(all).at(0).sentence.find("behind many processes in cgroup /ci, such as cc1") !=
        std::string::npos);
}

TEST_CASE("a limit is told with its value and its cgroup, in the headline and on a process's page") {
  const LabelPtr pod =
      named_label("/pod", {{"cpu_quota_ns", 100 * kMillisecond}, {"cpu_period_ns", 500 * kMillisecond}});
  const SnapshotPtr tab =
      blame({{process(1, "web"), CulpritLabels::named({Culprit::Kind::cpu_max}, pod), 800, Cause::quota}});
  CHECK(findings_in({tab}).at(0).sentence ==
        "web 1 spent 80% of its time throttled by cpu.max of 100ms per 500ms in cgroup /pod.");
  CHECK(findings_in({tab}).at(0).confirm == "cat /sys/fs/cgroup/pod/cpu.stat");
  CHECK(explanation(frame({tab}), process(1, "web").process).at(3).lines.at(0) ==
        "cpu.max of 100ms per 500ms in cgroup /pod, which cost it 800ms");
}

struct Runner {
  Task task;
  Value work_ms;
  Value wait_ms;
};

SnapshotPtr why_of(const std::vector<Runner>& all) {
  SnapshotBuilder builder(why_spec());
  for (const Runner& each : all) {
    builder.add(each.task, {},
                {{"work_ns", each.work_ms * kMillisecond},
                 {"cpu_wait_ns", each.wait_ms * kMillisecond},
                 {"idle_ns", (1000 - each.work_ms - each.wait_ms) * kMillisecond}});
  }
  return builder.finish(kSecond);
}

// Of the first one's wait behind the second.
Severity severity_between(const Runner& victim, const Runner& culprit) {
  const SnapshotPtr tab = blame({{victim.task, CulpritLabels::of(culprit.task, true), victim.wait_ms}});
  return findings_in({why_of({victim, culprit}), tab}).at(0).severity();
}

Task with_label_field(Task task, Field field) {
  auto label = std::make_shared<Label>(*task.process);
  label->fields.push_back(std::move(field));
  task.process = label;
  return task;
}

TEST_CASE("competing with one's like is a note, and being starved by a neighbour is a warning") {
  const Runner compiler{with_label_field(process(5, "cc1", "/ci"), {"ppid", int64_t{4}}), 250, 750};
  CHECK(severity_between({process(1, "cc1", "/ci"), 250, 750}, compiler) == Severity::note);
  CHECK(severity_between({process(1, "ld", "/ci"), 250, 750}, compiler) == Severity::note);
  CHECK(severity_between({process(1, "cc1", "/other-ci"), 250, 750}, compiler) == Severity::note);
  CHECK(severity_between({process(4, "make", "/ci"), 50, 300}, compiler) == Severity::note);
  CHECK(severity_between({process(1, "sshd", "/ssh"), 10, 70}, compiler) == Severity::note);
  CHECK(severity_between({process(1, "api", "/ci"), 50, 300}, compiler) == Severity::warning);
  CHECK(severity_between({process(1, "api", "/api"), 250, 750}, compiler) == Severity::warning);
  CHECK(severity_between({process(1, "api", "/ci"), 100, 900}, {compiler.task, 900, 100}) ==
        Severity::warning);
  CHECK(severity_between(compiler, {process(1, "api", "/api"), 200, 10}) == Severity::warning);
  CHECK(severity_between({compiler.task, 800, 200}, {process(1, "api", "/api"), 200, 10}) == Severity::note);
  const Task copy = process(1, "cp");
  CHECK(stalls_among({{copy, rival(1, "cp"), 990, Cause::disk, &waits::page_read}}).at(0).severity() ==
        Severity::note);
}

TEST_CASE("the sentence is that of the last seconds, but accuses no process that has stopped") {
  const Task logger = process(1, "logger");
  Findings findings;
  int64_t second = 100;
  const auto next = [&](const CulpritLabels& culprit, const WaitKind& wait, Value milliseconds) {
    return findings.next(frame({blame({{logger, culprit, milliseconds, Cause::disk, &wait}})}, ++second), {})
        .findings.at(0);
  };
  const Finding throttled =
      next(CulpritLabels::named({Culprit::Kind::dirty_limit}), waits::dirty_throttling, 900);
  const Finding lull = next(rival(1, "logger"), waits::page_writeback, 400);
  CHECK(lull.sentence.starts_with("logger 1 spent 40% of its time in dirty throttling"));
  CHECK((lull.id == throttled.id && lull.lost_ns == 400 * kMillisecond &&
         lull.severity() == Severity::warning));
  for (int round = 0; round < 5; ++round) next(rival(2, "backup"), waits::journal_commit, 900);
  CHECK(next(rival(3, "restore"), waits::journal_commit, 900).culprit.name == "restore");
}

TEST_CASE("a kernel lock is named, with what its holder does") {
  const Task api = process(805, "api");
  const CulpritLabels agent = CulpritLabels::of(
      with_label_field(process(9, "agent"), {"doing", std::string("reading /proc/805/smaps")}), true);
  SnapshotBuilder blamed(blame_spec());
  blamed.add(api,
             {{"culprit", agent.label},
              {"cause", cause_label(Cause::lock)},
              {"wait", wait_label(waits::kernel_lock)},
              {"lock_site", named_label("vm_mmap_pgoff")}},
             {{"caused_ns", 600 * kMillisecond}, {"victims", 1}});
  const SnapshotPtr tab = blamed.finish(kSecond);
  const auto sentence = [&](const std::string& name, std::vector<Field> fields,
                            const char* caller = "do_syscall_64") {
    SnapshotBuilder locks(locks_spec(false));
    fields.insert(fields.end(), {{"type", std::string("rwsem")}, {"address", std::string("0xffff")}});
    const LabelPtr stack =
        named_label("vm_mmap_pgoff", {{"frames", std::vector<std::string>{"vm_mmap_pgoff", caller}}});
    locks.add(api, {{"lock", named_label(name, std::move(fields))}, {"stack", stack}}, {{"wait_ns", 5}});
    return findings_in({tab, locks.finish(kSecond)}).at(0).sentence;
  };
  CHECK(sentence("mmap_lock", {}) ==
        "api 805 spent 60% of its time waiting for the mmap_lock of api 805, behind agent 9, which is "
        "reading /proc/805/smaps.");
  CHECK_THAT(sentence("mmap_lock", {}, "proc_pid_cmdline_read"),
             Has("mmap_lock of a process that it inspects"));
  CHECK_THAT(sentence("i_rwsem", {{"inode", std::string("12")}}),
             Has("the i_rwsem of inode 12 in vm_mmap_pgoff"));
  CHECK_THAT(sentence("rtnl_mutex", {}), Has("for the kernel's rtnl_mutex, behind"));
  CHECK_THAT(sentence("0xffff", {}), Has("for a kernel rwsem in vm_mmap_pgoff, behind"));
  CHECK_THAT(findings_in({tab}).at(0).sentence, Has("for a kernel lock in vm_mmap_pgoff, behind"));
}

TEST_CASE("a volume goes by the name that people use") {
  SnapshotBuilder builder(blame_spec());
  builder.add(process(1, "db"),
              {{"culprit", CulpritLabels::named({Culprit::Kind::disk, "dm-3"}).label},
               {"cause", cause_label(Cause::disk)},
               {"wait", wait_label(waits::direct_io)},
               {"device", named_label("dm-3", {{"alias", std::string("vg0/data")}})}},
              {{"caused_ns", 900 * kMillisecond}, {"victims", 1}});
  CHECK(findings_in({builder.finish(kSecond)}).at(0).sentence ==
        "db 1 spent 90% of its time waiting for direct I/O on vg0/data, because of disk vg0/data, which is "
        "slow.");
}

TEST_CASE("a hang that ends at a disk is told with who keeps the disk busy") {
  SnapshotBuilder builder(blame_spec());
  builder.add(process(10, "app"),
              {{"culprit", rival(2, "backup").label},
               {"cause", cause_label(Cause::disk)},
               {"wait", wait_label(waits::journal_commit)},
               {"device", named_label("vdc")}},
              {{"caused_ns", kSecond}, {"victims", 1}});
  SnapshotBuilder hung(stuck_spec());
  Task waiter = process(10, "app");
  waiter.thread = std::make_shared<Label>(
      Label{1000, "app", 10, 10, false, {{"chain_waits", std::vector<std::string>{"for a journal commit"}}}});
  hung.add(waiter, {{"owner", named_label("[disk vdc]")}, {"type", named_label("journal")}},
           {{"age_ns", 19 * kSecond}});
  const std::vector<Finding> found = findings_in({hung.finish(kSecond), builder.finish(kSecond)});
  REQUIRE(found.size() == 1);
  CHECK(found[0].sentence ==
        "app 10 has spent at least 19.0s waiting for journal commit on vdc, behind backup 2.");
  CHECK((found[0].severity() == Severity::critical && found[0].lost_ns == kSecond &&
         found[0].culprit.pid == 2));
}

TEST_CASE("kerntop's own small turn on a CPU is no finding") {
  CHECK(stalls_among({{process(1, "web"), CulpritLabels::others(), 200}}).empty());
}

TEST_CASE("sentences bear any facts") {
  std::mt19937_64 random(2);
  Findings findings;
  for (int round = 0; round < 200; ++round) {
    Frame frame;
    for (const SpecPtr& spec : {why_spec(), sched_spec(), blame_spec(), disk_spec(), locks_spec(false)}) {
      auto tab = std::make_shared<Snapshot>(*facts::random_snapshot(random, spec));
      tab->interval_ns = static_cast<int64_t>(1 + random() % 2000);
      for (Value& value : tab->values) value = random() % 30 == 0 ? static_cast<Value>(random()) : value;
      frame.tabs.push_back(tab);
    }
    frame.time_ns = (round + 1) * kSecond;
    for (const Finding& finding : findings.next(frame, {}).findings)
      REQUIRE((finding.size > 0 && finding.sentence.size() > 1));
    REQUIRE(!explanation(frame, process(4, "comm2").process).empty());
  }
}

}  // namespace
}  // namespace kerntop::made_up
