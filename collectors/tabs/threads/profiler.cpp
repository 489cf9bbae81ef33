#include "collectors/tabs/threads/profiler.hpp"

#include <algorithm>

#include "collectors/tabs/threads/calls.hpp"

namespace kerntop {

void Profiler::follow(std::span<const ThreadState> threads) {
  // Not quite 10 ms, so as not to keep step with the process's own timers.
  constexpr int64_t kPeriodNs = 10'007'000;
  drain();
  using Rank = std::tuple<int64_t, bool, bool>;
  std::vector<std::pair<Rank, const ThreadState*>> ranked;
  std::unordered_map<uint64_t, int64_t> before = std::exchange(run_ns_, {});
  const bool first = before.empty();
  for (const ThreadState& thread : threads) {
    const uint64_t key = thread.task.thread->key;
    run_ns_[key] = thread.run_ns;
    // An exec holds a lock that perf_event_open would wait for.
    if (subject_of(thread) == Subject::new_program && !followed_.contains(key)) return;
    const Rank rank{first ? 0 : thread.run_ns - before[key], thread.state == 'R', followed_.contains(key)};
    if (thread.state != 'Z' && !thread.task.thread->exited) ranked.emplace_back(rank, &thread);
  }
  std::ranges::stable_sort(ranked, std::greater(), [](const auto& entry) { return entry.first; });
  caveat_.clear();
  if (ranked.size() > kMostThreads && std::get<0>(ranked[kMostThreads].first) > 0)
    caveat_ = fmt::format("only the {} busiest threads are sampled", kMostThreads);
  ranked.resize(std::min(ranked.size(), kMostThreads));

  std::unordered_map<uint64_t, Followed> chosen;
  for (const auto& [rank, thread] : ranked) {
    const Label& label = *thread->task.thread;
    std::unique_ptr<ThreadSampler> sampler = std::move(followed_[label.key].sampler);
    try {
      if (!sampler) sampler = std::make_unique<ThreadSampler>(label.tid, kPeriodNs);
      chosen[label.key] = {thread->task, std::move(sampler)};
    } catch (const Failure& failure) {
      // A thread that has just exited is no reason to complain.
      if (read_file(fmt::format("/proc/{}/comm", label.tid))) caveat_ = failure.what();
    }
  }
  followed_ = std::move(chosen);
}

// Keeps a fair share of the samples, however many come. To keep every second one would favour some threads,
// since they are drained in turn.
void Profiler::keep(const Task& task, const ThreadSampler::Sample& sample) {
  if (random_() % batch_.weight != 0) return;
  std::vector<Sample>& samples = batch_.samples;
  samples.push_back(
      {task, sample.kernel, {.registers = sample.registers, .bytes = std::string(sample.stack)}});
  if (samples.size() < kMostKept) return;
  std::ranges::shuffle(samples, random_);
  samples.resize(kMostKept / 2);
  batch_.weight *= 2;
}

void Profiler::drain() {
  for (const auto& entry : followed_)
    entry.second.sampler->drain(
        [&](const ThreadSampler::Sample& sample) { keep(entry.second.task, sample); });
}

Profiler::Batch Profiler::take() {
  drain();
  return std::exchange(batch_, {});
}

}  // namespace kerntop
