#pragma once

#include <algorithm>

#include "collectors/resources/worker.hpp"

namespace kerntop {

// Lets a collector take its rounds on another thread, so that a read that blocks holds up no frame.
template <typename Result>
class Rounds {
 public:
  // However short the interval is, there is about one round a second.
  static constexpr int64_t kShortestPauseNs = 800 * kMillisecond;

  // `round` is given the time until which it may wait for work of its own.
  Rounds(std::string name, std::function<Result(int64_t deadline_ns)> round)
      : round_(std::move(round)), worker_(std::move(name)) {}

  // For each of the collector's takes. Gives this tick's round, or else the one before, or else null.
  // Rounds begin at least `pause_ns` apart.
  std::shared_ptr<const Result> take(int64_t pause_ns = kShortestPauseNs) {
    const int64_t now_ns = monotonic_ns();
    // The first take is thrown away. Its round is a baseline, and runs while the first interval does.
    if (++takes_ == 1) {
      begin(now_ns + kFirstPatienceNs / 2);
      return nullptr;
    }
    const int64_t wait_ns =
        takes_ == 2 ? std::clamp(2 * (now_ns - began_ns_), kPatienceNs, kFirstPatienceNs) : kPatienceNs;
    if (takes_ == 2) worker_.latest(now_ns + wait_ns / 2);
    const bool due = rounds_ < 2 || now_ns - began_ns_ >= pause_ns;
    const bool begun = due && begin(now_ns + wait_ns * 3 / 4);
    hangs_ = due && !begun && now_ns - began_ns_ > kHangsNs;
    return worker_.latest(begun ? now_ns + wait_ns : 0);
  }

  // Why the last take gave no round that is up to date, or empty.
  std::string trouble() {
    if (std::string failure = worker_.trouble(); !failure.empty()) return failure;
    if (!worker_.latest()) return "its first look has not ended";
    return hangs_ ? "a read hangs, so what it tells is out of date" : "";
  }

 private:
  // How long a frame waits for its round, before it takes the one before. The first has none before it.
  static constexpr int64_t kPatienceNs = 60 * kMillisecond;
  static constexpr int64_t kFirstPatienceNs = 1200 * kMillisecond;
  static constexpr int64_t kHangsNs = 5 * kSecond;

  bool begin(int64_t deadline_ns) {
    const int64_t now_ns = monotonic_ns();
    if (!worker_.begin([this, deadline_ns] { return round_(deadline_ns); })) return false;
    began_ns_ = now_ns;
    ++rounds_;
    return true;
  }

  std::function<Result(int64_t)> round_;
  int64_t takes_ = 0;
  int64_t rounds_ = 0;
  int64_t began_ns_ = 0;
  bool hangs_ = false;
  Worker<Result> worker_;
};

}  // namespace kerntop
