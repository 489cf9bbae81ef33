#include "collectors/tabs/blame/charges.hpp"
#include "collectors/tabs/blame/tab.hpp"
#include "collectors/tabs/disk/tab.hpp"
#include "model/headline.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

struct Blamed {
  Task victim;
  Culprit culprit;
  Value milliseconds;
  Cause cause = Cause::cpu;
};

Task named_process(int32_t pid, const std::string& name, const std::string& cgroup = "/") {
  return facts::task(pid, pid, name, cgroup);
}

Culprit rival(int32_t pid, const std::string& name, const std::string& cgroup = "/") {
  return Culprit::of(named_process(pid, name, cgroup), true);
}

Frame blame_frame(const std::vector<Blamed>& all) {
  SnapshotBuilder builder(blame_spec());
  for (const Blamed& each : all) {
    builder.add(each.victim,
                {{"culprit", each.culprit.label},
                 {"cause", cause_label(each.cause)},
                 {"culprit_cgroup", each.culprit.cgroup}},
                {{"caused_ns", each.milliseconds * kMillisecond}, {"victims", 1}});
  }
  return facts::frame_of({builder.finish(kSecond)});
}

TEST_CASE(
    "a process that others hurt comes before one that competes with itself, and before a kernel thread") {
  Task worker = named_process(9, "kworker");
  auto marked = std::make_shared<Label>(*worker.process);
  marked->fields.push_back({"kernel_thread", true});
  worker.process = marked;
  const auto found = findings(blame_frame({{named_process(1, "pool"), rival(1, "pool"), 900},
                                           {worker, rival(3, "hog"), 900},
                                           {named_process(2, "web"), rival(3, "hog"), 200}}),
                              {});
  REQUIRE(found.size() == 3);
  CHECK(found[0].sentence == "web 2 spent 20% of its time waiting for a CPU, behind hog 3");
  CHECK(found[0].depth == Finding::Depth::culprit);
}

TEST_CASE("friction is no finding") {
  CHECK(findings(blame_frame({{named_process(1, "web"), rival(2, "cron"), 30},
                              {named_process(3, "redis"), Culprit::named("[interrupts]"), 200},
                              {named_process(4, "pool"), rival(4, "pool"), 300},
                              {named_process(5, "timer"), Culprit::unknown(), 400}}),
                 {})
            .empty());
}

TEST_CASE("two hogs that overtake each other stay one finding") {
  const auto finding = [](Value first, Value second) {
    const Task web = named_process(1, "web");
    return findings(blame_frame({{web, rival(2, "one"), first}, {web, rival(3, "two"), second}}), {}).at(0);
  };
  CHECK(finding(330, 270).identity == finding(270, 330).identity);
  CHECK(finding(270, 330).sentence ==
        "web 1 spent 60% of its time waiting for a CPU, 45% of it behind one 2 and 55% behind two 3");
}

TEST_CASE("many small culprits are named by their cgroup") {
  std::vector<Blamed> all;
  for (int32_t pid = 10; pid < 20; ++pid)
    all.push_back({named_process(1, "web"), rival(pid, "cc1", "/ci"), 50});
  CHECK(findings(blame_frame(all), {})
            .at(0)
            .sentence.find("behind many processes in cgroup /ci, such as cc1") != std::string::npos);
}

TEST_CASE("a limit is told with its value and its cgroup, in the headline and on a process's page") {
  const LabelPtr pod =
      named_label("/pod", {{"cpu_quota_ns", 100 * kMillisecond}, {"cpu_period_ns", 500 * kMillisecond}});
  const Frame frame =
      blame_frame({{named_process(1, "web"), Culprit::named("[cpu.max]", pod), 800, Cause::quota}});
  CHECK(findings(frame, {}).at(0).sentence ==
        "web 1 spent 80% of its time throttled by cpu.max of 100ms per 500ms in cgroup /pod");
  CHECK(blame_sentences().explain(frame, {.pids = {1}}).at(1).lines.at(0) ==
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
    for (const Finding& finding : findings(frame, {}))
      REQUIRE((finding.urgency > 0 && !finding.sentence.empty()));
    for (const SnapshotPtr& tab : frame.tabs) {
      if (const auto explain = tab->spec->presentation.sentences.explain) explain(frame, {.pids = {4}});
    }
  }
}

}  // namespace
}  // namespace kerntop
