#pragma once

#include "collectors/tabs/blame/charges.hpp"
#include "collectors/tabs/blame/tab.hpp"
#include "collectors/tabs/stuck/tab.hpp"
#include "findings/findings.hpp"
#include "tests/unit/facts.hpp"

// Frames with troubles that are made by hand.
namespace kerntop::made_up {

constexpr Value kTenMinutes = 600 * kSecond;

inline Task process(int32_t pid, const std::string& name, const std::string& cgroup = "/",
                    const std::string& container = {}) {
  Task task = facts::task(pid, pid, name, cgroup);
  if (!container.empty()) task.container = named_label(container);
  return task;
}

inline CulpritLabels rival(int32_t pid, const std::string& name, const std::string& cgroup = "/") {
  return CulpritLabels::of(process(pid, name, cgroup), true);
}

struct Blamed {
  Task victim;
  CulpritLabels culprit;
  Value milliseconds;
  Cause cause = Cause::cpu;
  const WaitKind* wait = nullptr;
  LabelPtr device;
};

inline SnapshotPtr blame(const std::vector<Blamed>& all) {
  SnapshotBuilder builder(blame_spec());
  for (const Blamed& each : all) {
    builder.add(each.victim,
                {{"culprit", each.culprit.label},
                 {"cause", cause_label(each.cause)},
                 {"wait", each.wait != nullptr ? wait_label(*each.wait) : nullptr},
                 {"device", each.device},
                 {"culprit_cgroup", each.culprit.cgroup}},
                {{"caused_ns", each.milliseconds * kMillisecond}, {"victims", 1}});
  }
  return builder.finish(kSecond);
}

// Its members are all called `name`, and the first of the chain is the victim.
struct Stuck {
  std::string type = "flock";
  std::vector<std::string> waits{"for a lock on /db"};
  std::vector<int64_t> chain{10, 11};
  bool stopped = false;
  Value age_ns = 2 * kSecond;
  bool deadlock = false;
  std::string name = "app";
  std::string container;
  std::string owner_container;
  std::string peer;
  std::vector<int64_t> open_ended;
  bool root_works_for_others = false;
};

inline SnapshotPtr stuck(const std::vector<Stuck>& all) {
  SnapshotBuilder builder(stuck_spec());
  for (const Stuck& each : all) {
    Task task = process(static_cast<int32_t>(each.chain.front()), each.name, "/", each.container);
    auto thread = std::make_shared<Label>(*task.thread);
    thread->fields = {
        {"chain", each.chain},       {"chain_names", std::vector<std::string>(each.chain.size(), each.name)},
        {"chain_waits", each.waits}, {"chain_open_ended", each.open_ended},
        {"chain_peer", each.peer},   {"user_frames", std::vector<std::string>{"flock", "main"}}};
    task.thread = thread;
    auto owner = std::make_shared<Label>(*process(static_cast<int32_t>(each.chain.back()), each.name).thread);
    owner->fields = {{"certain", true},
                     {"task_state", std::string(each.stopped ? "T" : "S")},
                     {"condition", std::string(each.stopped ? "stopped" : "")},
                     {"container", each.owner_container},
                     {"deadlock", each.deadlock},
                     {"works_for_others", each.root_works_for_others}};
    builder.add(task, {{"owner", owner}, {"lock", named_label("/db")}, {"type", named_label(each.type)}},
                {{"waiters", 1}, {"age_ns", each.age_ns}});
  }
  return builder.finish(kSecond);
}

inline Frame frame(std::vector<SnapshotPtr> tabs, int64_t second = 10'000) {
  return facts::frame_of(std::move(tabs), second);
}

inline std::vector<Finding> findings_in(std::vector<SnapshotPtr> tabs) {
  return report_on(frame(std::move(tabs))).findings;
}

// Each of these processes loses that long to a rival of its own.
inline Frame slow(int64_t second, const std::vector<std::pair<std::string, Value>>& delays) {
  std::vector<Blamed> all;
  for (const auto& [name, delay_ns] : delays) {
    const auto pid = static_cast<int32_t>(all.size() + 1);
    all.push_back({process(pid, name), rival(100 + pid, "hog"), delay_ns / kMillisecond});
  }
  return frame({blame(all)}, second);
}

}  // namespace kerntop::made_up
