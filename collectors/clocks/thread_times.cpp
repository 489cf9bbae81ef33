#include "collectors/clocks/thread_times.hpp"

#include <utility>

namespace kerntop {
namespace {

template <size_t size>
void add_each(std::array<Value, size>& sums, const std::array<Value, size>& more) {
  for (size_t index = 0; index < size; ++index) sums[index] += more[index];
}

}  // namespace

void ThreadTimes::add(const ThreadTimes& other) {
  threads += other.threads;
  add_each(time_ns, other.time_ns);
  add_each(cpu_stall_ns, other.cpu_stall_ns);
  add_each(switches, other.switches);
  max_runnable_ns = std::max(max_runnable_ns, other.max_runnable_ns);
  latency.merge(other.latency);
  system_ns += other.system_ns;
}

// The kernel looks at each timer tick where a thread is. One that no tick has caught goes by its whole life.
Value ThreadLedger::system_part(const thread_sample& sample, Value run_ns) {
  uint64_t user = sample.user_ticks_ns - std::exchange(user_ticks_ns_, sample.user_ticks_ns);
  uint64_t system = sample.system_ticks_ns - std::exchange(system_ticks_ns_, sample.system_ticks_ns);
  if (sample.is_kernel_thread != 0) return run_ns;
  if (user + system == 0) {
    user = sample.user_ticks_ns;
    system = sample.system_ticks_ns;
  }
  if (system == 0) return 0;
  const double part = static_cast<double>(system) / (static_cast<double>(user) + static_cast<double>(system));
  return std::min(run_ns, static_cast<Value>(static_cast<double>(run_ns) * part));
}

ThreadLedger::Booked ThreadLedger::booked() const {
  Booked all = all_but_sleep_ ? *all_but_sleep_ : Booked{};
  all.time_ns[TIME_SLEEP] = slept_ns_;
  return all;
}

void ThreadLedger::keep(Booked booked) {
  slept_ns_ = std::exchange(booked.time_ns[TIME_SLEEP], 0);
  if (all_but_sleep_) {
    *all_but_sleep_ = booked;
  } else if (booked != Booked{}) {
    all_but_sleep_ = std::make_unique<Booked>(booked);
  }
}

ThreadTimes ThreadLedger::settle(const thread_sample& sample, int64_t tick_ns) {
  const thread_clock& clock = sample.clock;
  if (clock.first_ns != first_ns_) {
    *this = {};
    first_ns_ = clock.first_ns;
    settled_ns_ = static_cast<int64_t>(clock.first_ns);
  }
  const int64_t end_ns = std::max(settled_ns_, std::min(tick_ns, static_cast<int64_t>(clock.since_ns)));
  Value excess = std::exchange(settled_ns_, end_ns) - end_ns;

  Booked so_far = booked();
  ThreadTimes times;
  for (size_t kind = 0; kind < TIME_KINDS; ++kind) {
    times.time_ns[kind] = std::max<Value>(0, static_cast<Value>(clock.time_ns[kind]) - so_far.time_ns[kind]);
    excess += times.time_ns[kind];
  }
  if (excess < 0) times.time_ns[std::min<size_t>(clock.kind, TIME_KINDS - 1)] -= excess;
  while (excess > 0) {
    Value& largest = *std::max_element(times.time_ns.begin(), times.time_ns.end());
    const Value cut = std::min(largest, excess);
    largest -= cut;
    excess -= cut;
  }
  add_each(so_far.time_ns, times.time_ns);

  Value unclaimed = times.time_ns[TIME_RUN];
  for (size_t stall = 0; stall < CPU_STALLS; ++stall) {
    times.cpu_stall_ns[stall] = std::clamp<Value>(
        static_cast<Value>(sample.cpu_stall_ns[stall]) - so_far.cpu_stall_ns[stall], 0, unclaimed);
    unclaimed -= times.cpu_stall_ns[stall];
  }
  add_each(so_far.cpu_stall_ns, times.cpu_stall_ns);
  // These two overlap the others, so what finds no room is not owed to a later interval.
  for (const size_t stall : {CPU_INTERRUPTS, CPU_STOLEN})
    so_far.cpu_stall_ns.at(stall) =
        std::max(so_far.cpu_stall_ns.at(stall), static_cast<Value>(sample.cpu_stall_ns[stall]));
  times.system_ns = system_part(sample, times.time_ns[TIME_RUN]);
  times.kernel_thread = sample.is_kernel_thread != 0;
  times.latest_kind = std::min<uint32_t>(clock.kind, TIME_KINDS - 1);
  times.unbroken_ns = static_cast<Value>(sample.unbroken_ns);

  for (size_t kind = 0; kind < SWITCH_KINDS; ++kind) {
    times.switches[kind] = clock.switches[kind] - std::exchange(so_far.switches[kind], clock.switches[kind]);
  }
  for (uint32_t slot = 0; slot < LATENCY_SLOTS; ++slot) {
    if (clock.latency[slot] == so_far.latency[slot]) continue;
    times.latency.add((slot + LATENCY_FIRST_OCTAVE) * Histogram::kPerOctave,
                      clock.latency[slot] - std::exchange(so_far.latency[slot], clock.latency[slot]));
  }
  times.max_runnable_ns = static_cast<Value>(clock.max_runnable_ns);
  keep(so_far);
  return times;
}

Value ThreadLedger::sleep_until(int64_t tick_ns) {
  const Value slept_ns = std::max<Value>(tick_ns - settled_ns_, 0);
  settled_ns_ += slept_ns;
  slept_ns_ += slept_ns;
  return slept_ns;
}

}  // namespace kerntop
