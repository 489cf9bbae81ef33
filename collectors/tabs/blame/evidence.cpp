#include "collectors/tabs/blame/evidence.hpp"

#include "bpf/sched.skel.h"
#include "collectors/probes/disk_probe.hpp"
#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {
namespace {

// With this, a thread's first 32 waits of an interval are all sampled, and 22 of each doubling after them.
constexpr uint32_t kFinest = 5;
constexpr int64_t kMostSamplesPerCpuSecond = 2000;

}  // namespace

Evidence::Evidence(Kernel& kernel, const DiskProbe* disks)
    : bpf_(kernel.part<SchedProbe>().bpf()),
      stacks_(kernel.part<KernelNames>()),
      disks_(disks),
      ring_(bpf_->maps.evidence, [this](std::string_view record) { add_record(record); }) {
  bpf_->bss->fineness = kFinest;
  bpf_->bss->blaming = true;
}

Evidence::~Evidence() { bpf_->bss->blaming = false; }

void Evidence::add_record(std::string_view record) {
  ++samples_;
  const auto wait = load<sampled_wait>(record.data());
  const auto begin_ns = static_cast<int64_t>(wait.begin_ns);
  const auto end_ns = static_cast<int64_t>(wait.end_ns);
  if (end_ns <= begin_ns) return;
  const double early = static_cast<double>(std::clamp(boundary_ns_, begin_ns, end_ns) - begin_ns) /
                       static_cast<double>(end_ns - begin_ns);
  for (const auto& [part, interval] : {std::pair(early, &present_), std::pair(1 - early, &next_)}) {
    if (part <= 0) continue;
    if (wait.kind == TIME_RUNNABLE) {
      add(load<cpu_wait>(record.data()), part, *interval);
    } else {
      add(load<sleep_wait>(record.data()), part, *interval);
    }
  }
}

void Evidence::add(const cpu_wait& sample, double part, Interval& into) {
  ThreadEvidence& thread = into.threads[sample.wait.victim];
  for (const runner& each : sample.runners) {
    // A thread can seem to have run in its own wait when it is read just as it gets the CPU.
    if (each.weight_ns == 0 || (each.key == sample.wait.victim && each.by_proxy == 0)) continue;
    const double weight = part * static_cast<double>(each.weight_ns);
    const double stolen = std::min(1.0, each.stolen / double{WHOLE_TURN});
    const double interrupted = std::min(1 - stolen, each.interrupted / double{WHOLE_TURN});
    thread.stolen += weight * stolen;
    thread.interrupted += weight * interrupted;
    const auto [place, created] = into.places.insert(mix(sample.wait.victim, each.key));
    if (created) {
      *place = thread.rivals.size();
      thread.rivals.push_back({each.key, 0});
    }
    thread.rivals.at(*place).weight += weight * (1 - stolen - interrupted);
  }
}

const WaitWords& Evidence::words_of(const kernel_stack& stack) {
  constexpr size_t kMostStacks = 4096;
  uint64_t hash = 0;
  for (const uint64_t frame : stack.frames) hash = mix(hash, frame);
  if (words_.size() > kMostStacks) words_.clear();
  const auto [words, created] = words_.insert(hash);
  if (!created) return *words;
  const LabelPtr named = stacks_.stack(stack);
  if (const auto* frames = named->field<std::vector<std::string>>("frames")) *words = words_for(*frames);
  return *words;
}

void Evidence::add(const sleep_wait& sample, double part, Interval& into) {
  ThreadEvidence::Sleep sleep{.kind = sample.wait.kind};
  if (sleep.kind == TIME_SLEEP_USER_LOCK) {
    sleep.user_lock = sample.user_lock;
    if (sleep.user_lock == USER_LOCK_FILE)
      sleep.file_lock_holder = static_cast<int32_t>(sample.file_lock_holder);
  } else {
    sleep.words = words_of(sample.stack);
    sleep.disk = sample.disk;
  }
  if (sleep.is_on_kernel_lock()) {
    sleep.holder = sample.holder;
    sleep.holder_certain = sample.holder_certain != 0;
  }
  uint64_t key = sample.wait.victim;
  if (sleep.is_on_kernel_lock() && sleep.words.function) key = mix(key, sleep.words.function->key);
  for (const uint64_t trait : std::initializer_list<uint64_t>{
           sleep.kind, sleep.words.words ? sleep.words.words->key : 0, sleep.holder,
           sleep.holder_certain ? 1U : 0U, static_cast<uint32_t>(sleep.file_lock_holder), sleep.user_lock,
           sleep.disk})
    key = mix(key, trait);

  std::vector<ThreadEvidence::Sleep>& sleeps = into.threads[sample.wait.victim].sleeps;
  const auto [place, created] = into.places.insert(key);
  if (created) {
    *place = sleeps.size();
    sleeps.push_back(std::move(sleep));
  }
  sleeps.at(*place).weight += part * static_cast<double>(sample.weight_ns);
  if (disks_ != nullptr)
    sleeps[*place].moments |=
        moments_between(sample.wait.begin_ns, sample.wait.end_ns, disks_->moment_shift());
}

// Thousands of busy threads get fewer samples each.
void Evidence::pace() {
  static const int64_t most_per_second = kMostSamplesPerCpuSecond * std::min(possible_cpus(), 16);
  const int64_t now_ns = monotonic_ns();
  const int64_t elapsed_ms = (now_ns - paced_ns_) / kMillisecond;
  if (elapsed_ms < 1000 && samples_ < most_per_second) return;
  const int64_t allowed = most_per_second * elapsed_ms / 1000;
  uint32_t& fineness = bpf_->bss->fineness;
  if (samples_ > allowed && fineness > 0) --fineness;
  if (samples_ < allowed / 3 && fineness < kFinest) ++fineness;
  samples_ = 0;
  paced_ns_ = now_ns;
}

void Evidence::poll() {
  ring_.drain();
  pace();
}

FlatMap<ThreadEvidence> Evidence::take(int64_t tick_ns) {
  boundary_ns_ = tick_ns;
  ring_.drain();
  boundary_ns_ = INT64_MAX;
  return std::exchange(present_, std::exchange(next_, {})).threads;
}

int64_t Evidence::take_dropped() {
  const auto dropped = static_cast<int64_t>(bpf_->bss->dropped_samples);
  return dropped - std::exchange(dropped_, dropped);
}

std::string Evidence::caveat() { return stacks_.caveat(); }

}  // namespace kerntop
