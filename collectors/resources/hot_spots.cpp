#include "collectors/resources/hot_spots.hpp"

#include <map>

#include "base/text.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/userspace/symbols/thread_sampler.hpp"

namespace kerntop {
namespace {

// Naming a process's code costs tens of milliseconds, and some machines always have a busy process.
constexpr int64_t kSampleAgainNs = 300 * kSecond;
constexpr int64_t kSamplingPauseNs = 15 * kSecond;
constexpr size_t kMostSampledProcesses = 3;
constexpr size_t kMostSamples = 64;
// Not quite 10 ms, so as not to keep step with the process's own timers.
constexpr int64_t kHotPeriodNs = 10'007'000;
constexpr int64_t kHotDrainEveryNs = 40 * kMillisecond;
// It ends when it has enough samples, or else after the longer time.
constexpr size_t kEnoughSamples = 20;
constexpr int kMostDrains = 16;

// Code without a symbol goes by its file.
std::string short_name(const std::string& frame) {
  constexpr size_t kLongestName = 60;
  return shorten_symbol(frame.substr(0, frame.find("+0x")), kLongestName);
}

}  // namespace

HotSpot HotSpot::of(const std::vector<Sample>& samples) {
  constexpr size_t kMostCallers = 4;
  std::map<std::pair<std::string, bool>, std::vector<const Sample*>> by_function;
  for (const Sample& sample : samples) {
    const bool in_kernel = !sample.kernel_function.empty();
    if (in_kernel || !sample.user.empty())
      by_function[{in_kernel ? sample.kernel_function : short_name(sample.user[0]), in_kernel}].push_back(
          &sample);
  }
  const auto most =
      std::ranges::max_element(by_function, {}, [](const auto& entry) { return entry.second.size(); });
  if (most == by_function.end()) return {};
  HotSpot spot{most->first.first, most->first.second};
  spot.percent = static_cast<Value>(most->second.size() * 100 / samples.size());
  std::map<std::vector<std::string>, int> callers;
  for (const Sample* sample : most->second) {
    std::vector<std::string> chain;
    for (size_t index = spot.in_kernel ? 0 : 1; index < sample->user.size() && chain.size() < kMostCallers;
         ++index)
      chain.push_back(short_name(sample->user[index]));
    ++callers[chain];
  }
  spot.callers = std::ranges::max_element(callers, {}, [](const auto& entry) { return entry.second; })->first;
  return spot;
}

HotSpot HotSpot::checked_against(Value kernel_percent) const {
  if (!in_kernel || kernel_percent >= percent / 2) return *this;
  if (callers.empty()) return {};
  return {callers[0], false, {callers.begin() + 1, callers.end()}, percent, time_ns};
}

void HotSpot::describe(Concern& concern) const {
  if (function.empty()) return;
  concern.set("function", function)
      .set("in_kernel", in_kernel)
      .set("callers", callers)
      .set("function_percent", percent);
}

struct HotSpots::Sampled {
  Target target;
  std::vector<std::unique_ptr<ThreadSampler>> samplers;
  std::vector<uint64_t> kernel_addresses;  // for each sample; 0 if it was in user space
  NameRequest request;
  std::shared_ptr<std::vector<UserFrames>> frames = std::make_shared<std::vector<UserFrames>>();
};

HotSpots::HotSpots(Kernel& kernel, Of what) : kernel_(kernel), what_(what), jobs_(kernel.part<Helpers>()) {}

void HotSpots::name(std::vector<Sampled>& all) {
  constexpr int64_t kPatienceNs = 10 * kSecond;
  jobs_.finish(0);
  std::vector<const Sampled*> asked;
  for (Sampled& each : all) {
    each.samplers.clear();
    if (each.request.stacks.empty() || each.target.kernel_thread || !jobs_.obstacle(each.target.pid).empty())
      continue;
    asked.push_back(&each);
    jobs_.ask(each.target.tids[0], each.request,
              [frames = each.frames](NameAnswer& answer) { *frames = std::move(answer.stacks); });
  }
  const auto is_pending = [](const Sampled* each) { return each->frames->empty(); };
  const int64_t deadline_ns = monotonic_ns() + kPatienceNs;
  while (std::ranges::any_of(asked, is_pending) && monotonic_ns() < deadline_ns &&
         worker_.rest(kHotDrainEveryNs / 2))
    jobs_.finish(0);
}

HotSpots::Answers HotSpots::sample(const std::vector<Target>& targets) {
  std::vector<Sampled> all;
  for (const Target& target : targets) {
    Sampled& each = all.emplace_back(Sampled{.target = target, .request = {.pid = target.pid}});
    for (const int32_t tid : target.tids) {
      try {
        each.samplers.push_back(std::make_unique<ThreadSampler>(
            tid, what_ == Of::cpu_time ? kHotPeriodNs : ThreadSampler::kAtFaults));
      } catch (const Failure&) {
        // The thread has ended, or the kernel allows no samples. The finding does without a function.
      }
    }
  }
  const auto has_enough = [](const Sampled& each) {
    return each.samplers.empty() || each.kernel_addresses.size() >= kEnoughSamples;
  };
  for (int drains = 0;
       drains < kMostDrains && !std::ranges::all_of(all, has_enough) && worker_.rest(kHotDrainEveryNs);
       ++drains) {
    for (Sampled& each : all) {
      const auto keep = [&](const ThreadSampler::Sample& taken) {
        if (each.kernel_addresses.size() == kMostSamples) return;
        each.kernel_addresses.push_back(taken.kernel.empty() || what_ == Of::page_faults ? 0
                                                                                         : taken.kernel[0]);
        each.request.stacks.push_back({.registers = taken.registers, .bytes = std::string(taken.stack)});
      };
      for (const auto& sampler : each.samplers) sampler->drain(keep);
    }
  }
  name(all);

  Answers answers;
  for (const Sampled& each : all) {
    std::vector<HotSpot::Sample> samples(each.kernel_addresses.size());
    for (size_t index = 0; index < samples.size(); ++index) {
      // A stack is taken to hold return addresses, which this is not.
      if (const uint64_t address = each.kernel_addresses[index])
        samples[index].kernel_function = kernel_.part<KernelNames>().stack({{address + 1}})->name;
      if (index < each.frames->size()) samples[index].user = (*each.frames)[index];
    }
    answers.emplace_back(each.target.process, HotSpot::of(samples));
    answers.back().second.time_ns = monotonic_ns();
  }
  return answers;
}

void HotSpots::ask(std::vector<Target> targets) {
  const int64_t now_ns = monotonic_ns();
  asked_ns_.erase_if([&](int64_t time_ns) { return now_ns - time_ns > kSampleAgainNs; });
  known_.erase_if([&](const HotSpot& spot) { return now_ns - spot.time_ns > 2 * kSampleAgainNs; });
  std::erase_if(targets, [&](const Target& each) {
    return each.tids.empty() || asked_ns_.find(each.process) != nullptr;
  });
  targets.resize(std::min(targets.size(), kMostSampledProcesses));
  find(0, 0);
  if (targets.empty() || now_ns < next_ns_ || !worker_.begin([this, targets] { return sample(targets); }))
    return;
  // The first choice is made before anything is known of rates, so the second need not wait.
  next_ns_ = next_ns_ == 0 ? now_ns : now_ns + kSamplingPauseNs;
  for (const Target& target : targets) asked_ns_[target.process] = now_ns;
}

const HotSpot* HotSpots::find(uint64_t process, int64_t deadline_ns) {
  if (const auto answers = worker_.latest(taken_ ? 0 : deadline_ns); answers != taken_) {
    taken_ = answers;
    for (const auto& [key, spot] : *answers) known_[key] = spot;
  }
  return known_.find(process);
}

}  // namespace kerntop
