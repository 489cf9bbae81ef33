#pragma once

#include <random>
#include <unordered_map>

#include "base/units.hpp"
#include "collectors/userspace/symbols/name_messages.hpp"
#include "collectors/userspace/symbols/thread_sampler.hpp"
#include "collectors/userspace/thread_probe.hpp"

namespace kerntop {

// Samples the busiest threads of one process. No other thread is interrupted.
class Profiler {
 public:
  static constexpr size_t kMostThreads = 32;
  static constexpr size_t kMostKept = 256;
  // How often drain() must be called for no sample to be lost.
  static constexpr int64_t kDrainEveryNs = 40 * kMillisecond;

  struct Sample {
    Task task;
    std::vector<uint64_t> kernel;
    UserStack user;
  };
  struct Batch {
    std::vector<Sample> samples;
    int64_t weight = 1;  // of so many samples, one was kept
  };

  // Given all the threads, it turns to those that have run most since the last call.
  void follow(std::span<const ThreadState> threads);
  void drain();
  Batch take();
  // Why some of the running is not sampled, or empty.
  [[nodiscard]] const std::string& caveat() const { return caveat_; }

 private:
  struct Followed {
    Task task;
    std::unique_ptr<ThreadSampler> sampler;
  };

  void keep(const Task& task, const ThreadSampler::Sample& sample);

  std::unordered_map<uint64_t, Followed> followed_;
  std::unordered_map<uint64_t, int64_t> run_ns_;
  Batch batch_;
  std::mt19937 random_;
  std::string caveat_;
};

}  // namespace kerntop
