#pragma once

#include <deque>

#include "findings/finding.hpp"
#include "model/view.hpp"

namespace kerntop {

// The tabs that rules and pages read.
namespace tabs {
constexpr std::string_view kWhy = "why";
constexpr std::string_view kStuck = "stuck";
constexpr std::string_view kSched = "sched";
constexpr std::string_view kFaults = "faults";
constexpr std::string_view kLocks = "locks";
constexpr std::string_view kMemory = "memory";
constexpr std::string_view kBlame = "blame";
constexpr std::string_view kDisk = "disk";
constexpr std::string_view kNet = "net";
constexpr std::string_view kThreads = "threads";
constexpr std::string_view kResources = "resources";
constexpr std::string_view kSockets = "sockets";
constexpr std::string_view kRuntimes = "runtimes";
}  // namespace tabs

// The earlier snapshots that rules may look back over.
class Past {
 public:
  // No rule looks further back.
  static constexpr int64_t kLongestNs = 60 * kSecond;

  struct Entry {
    int64_t time_ns = 0;  // the end of its interval, since the epoch
    SnapshotPtr snapshot;
  };

  void add(const Frame& frame);
  // Forgets that moment and all after it.
  void rewind_to(int64_t time_ns);
  // Oldest first.
  [[nodiscard]] std::vector<Entry> of(std::string_view tab) const;

 private:
  std::deque<Entry> entries_;
};

// What a rule or a page is given. The frame may come from an earlier release or a damaged file, so none of a
// tab's levels, measures and fields can be taken for granted.
class Inquiry {
 public:
  Inquiry(const Frame& its_frame, const Filter& its_filter, const Past& its_past)
      : frame(its_frame), filter(its_filter), past(its_past) {}

  // Null unless it was collected for some time.
  [[nodiscard]] SnapshotPtr tab(std::string_view id) const;
  // That tab through the filter; see view_of().
  [[nodiscard]] std::optional<View> view(std::string_view id, const std::vector<std::string>& levels,
                                         const std::string& sort = {}) const;
  // The process of a label that has a pid, with its cgroup and container as far as the frame knows them.
  [[nodiscard]] Party party(const Label& task) const;
  // The same for a thread. The party keeps the given name, and has a pid of 0 if the frame lacks the thread.
  [[nodiscard]] Party party_of_thread(int64_t tid, const std::string& name) const;
  // Whether the filter admits a task, which need have no facts of its own in that tab.
  [[nodiscard]] bool admits(const Snapshot& tab, const Task& task) const;

  const Frame& frame;
  const Filter& filter;
  const Past& past;
  std::vector<Finding> found;  // by the rules before this one

 private:
  struct Place {
    int32_t pid = 0;
    const Label* cgroup = nullptr;
    const Label* container = nullptr;
  };

  [[nodiscard]] const Place* place_of(int64_t tid) const;
  void index_places(const Snapshot& tab) const;

  mutable std::optional<FlatMap<Place>> places_;  // by tid, which for a process is its pid
};

}  // namespace kerntop
