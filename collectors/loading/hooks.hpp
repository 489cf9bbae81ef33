#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/units.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

class Hooks;

// Code of kerntop's that the kernel runs at each event of some kind. It is attached for as long as somebody
// holds a lease on it and the budget allows it. Safe to use from any thread.
class Hook {
 public:
  // What a hook has cost, and in how much time.
  struct Usage {
    int64_t spent_ns = 0;
    int64_t attached_ns = 0;
  };
  // The functions are called only while there is a lease, or as the last one ends.
  struct Terms {
    std::string events;            // what passes through it, such as "context switches"
    std::function<void()> attach;  // may throw Failure
    std::function<void()> detach;  // must also drop whatever only a later event would have ended
    // A running total of what its events cost. Only its growth while the hook is attached counts. A hook
    // without one calls charge().
    std::function<int64_t()> spent_ns{};
    // In less time than this, attaching would be most of the cost.
    int64_t shortest_turn_ns = 20 * kMillisecond;
  };

  Hook(Hooks& all, Terms terms) : all_(all), terms_(std::move(terms)) {}

  [[nodiscard]] const Terms& terms() const { return terms_; }
  [[nodiscard]] bool leased() const { return leases_ > 0; }
  [[nodiscard]] bool attached() const { return attached_; }
  // For the budget. This can wait for a lock of the kernel's.
  void allow(bool allowed);
  // These wait for nothing.
  // The CPU time that allow() last took to attach it and to detach it.
  [[nodiscard]] int64_t switching_ns() const { return attaching_ns_ + detaching_ns_; }
  void charge(const Usage& usage);
  Usage usage();
  // For how long, in all, it has not been attached.
  int64_t detached_ns(int64_t now_ns);
  // Says of an interval that the budget kept this hook off for some or all of it.
  void mark_sampled(Health& health) const;

 private:
  friend class HookLease;

  void add_lease();
  void end_lease();
  void attach();
  void detach();
  void read_meter();
  void add_usage(const Usage& priced);

  Hooks& all_;
  const Terms terms_;
  std::atomic<int> leases_{0};
  std::atomic<bool> attached_{false};
  std::atomic<int64_t> attaching_ns_{0};
  std::atomic<int64_t> detaching_ns_{0};
  std::mutex switch_mutex_;  // held while it is attached or detached

  std::mutex meter_mutex_;  // for the rest
  Usage usage_;
  int64_t reading_ns_ = 0;  // of `spent_ns`
  int64_t read_at_ns_ = 0;
  int64_t detached_before_ns_ = 0;
  int64_t detached_at_ns_ = 0;
};

using HookPtr = std::shared_ptr<Hook>;

// Tells one reader for how much of each of its intervals a hook was attached.
class HookCoverage {
 public:
  explicit HookCoverage(HookPtr hook);

  // The part of the time since the last call: 1 for all of it, and 0 for too little to go by.
  double take();
  // The same, and marks the interval as sampled unless that is 1.
  double take(Health& health);

 private:
  HookPtr hook_;
  int64_t taken_ns_;
  int64_t detached_ns_;
};

// The need for a hook. It must not outlive the probe that made the hook.
class HookLease {
 public:
  // Throws Failure.
  explicit HookLease(HookPtr hook);
  HookLease(const HookLease&) = delete;
  HookLease& operator=(const HookLease&) = delete;
  ~HookLease() { hook_->end_lease(); }

  // See HookCoverage.
  double take_coverage(Health& health) { return coverage_.take(health); }

 private:
  static HookPtr leased(HookPtr hook);

  HookPtr hook_;
  HookCoverage coverage_{hook_};
};

// All hooks of a run. Safe to use from any thread.
class Hooks {
 public:
  // It is listed for as long as the caller keeps it.
  HookPtr add(Hook::Terms terms);
  std::vector<HookPtr> leased();
  [[nodiscard]] bool is_leased(std::string_view events);
  // What those hooks have cost so far.
  int64_t spent_ns();
  // Counts a hook that stays on whatever it costs, since nothing could make up for an event that it missed.
  // `spent_ns` is its running total, and must work for as long as this lives.
  void add_standing(std::function<int64_t()> spent_ns);
  int64_t standing_ns();

 private:
  friend class Hook;

  std::mutex mutex_;
  std::vector<std::weak_ptr<Hook>> hooks_;
  std::vector<std::function<int64_t()>> standing_;
  std::atomic<int64_t> spent_ns_{0};
};

// Stretches a count from the part of an interval that a hook covered to all of it.
inline Value for_whole_interval(Value count, double coverage) {
  return coverage > 0 && coverage < 1 ? static_cast<Value>(static_cast<double>(count) / coverage) : count;
}

}  // namespace kerntop
