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

TEST_CASE("sentences bear any facts") {
  std::mt19937_64 random(2);
  for (int round = 0; round < 200; ++round) {
    Frame frame;
    for (const SpecPtr& spec : {why_spec(), sched_spec(), blame_spec(), disk_spec()}) {
      auto tab = std::make_shared<Snapshot>(*facts::random_snapshot(random, spec));
      tab->interval_ns = static_cast<int64_t>(1 + random() % 2000);
      for (Value& value : tab->values) value = random() % 30 == 0 ? static_cast<Value>(random()) : value;
      frame.tabs.push_back(tab);
    }
    for (const Finding& finding : report_on(frame).findings)
      REQUIRE((finding.size > 0 && finding.sentence.size() > 1));
    REQUIRE(!explanation(frame, process(4, "comm2").process).empty());
  }
}

}  // namespace
}  // namespace kerntop::made_up
