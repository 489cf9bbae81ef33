#include "collectors/sockets/socket_sweep.hpp"

#include <fmt/core.h>

#include <ctime>

#include "base/flat_map.hpp"
#include "base/thread.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// The share of one CPU for laps, and what may be added to it while the kernel shows signs of trouble.
constexpr double kLapShare = 0.012;
constexpr double kReserveShare = 0.03;
// People start kerntop when the trouble is already there, so the first lap may take this long at once.
constexpr int64_t kFirstLapCpuNs = kSecond;
constexpr int64_t kLargestReserveNs = kSecond;
// Time that went unused is saved for no longer than this.
constexpr int64_t kSavedForNs = 2 * kSecond;
// Under a second, so that each tick of the usual interval begins a lap.
constexpr int64_t kShortestLapNs = 800 * kMillisecond;
// While nothing is amiss, costly laps are this far apart: by their cost, and at most.
constexpr int64_t kRestForCost = 800;
constexpr int64_t kLongestRestNs = 3 * kSecond;
// With longer laps, an all-clear says how old it may be.
constexpr int64_t kSlowLapNs = 30 * kSecond;
// These bound a lap's memory.
constexpr size_t kMostFound = 65536;
constexpr size_t kMostAsking = 8192;

int64_t share_of(int64_t time_ns, double share) {
  return static_cast<int64_t>(static_cast<double>(time_ns) * share);
}

}  // namespace

SocketSweep::SocketSweep(Kernel& kernel)
    : probe_(kernel.part<SocketProbe>()),
      owners_(kernel.bpf_tasks().table()),
      allowance_ns_(kFirstLapCpuNs),
      reserve_ns_(kLargestReserveNs) {}

void SocketSweep::accrue(int64_t now_ns) {
  const int64_t elapsed_ns = now_ns - std::exchange(accrued_at_ns_, now_ns);
  if (laps_ == 0) return;
  allowance_ns_ = std::min(allowance_ns_ + share_of(elapsed_ns, kLapShare), share_of(kSavedForNs, kLapShare));
  reserve_ns_ = std::min(reserve_ns_ + share_of(elapsed_ns, kReserveShare), kLargestReserveNs);
}

// Where laps take several ticks, an alarm buys a little over a whole one at once. Half of the reserve is left
// for seek().
void SocketSweep::hurry_on_alarm(int64_t now_ns) {
  const Lap& whole = walk_ && laps_ > 1 ? previous_ : current_;
  if (whole.cpu_ns * kRestForCost < kShortestLapNs || now_ns - alarms_read_ns_ < kShortestLapNs) return;
  alarms_read_ns_ = now_ns;
  auto crowds = whole.crowds;
  std::ranges::sort(crowds, std::greater());
  std::vector<int32_t> pids;
  for (const auto& [sockets, process] : crowds) {
    if (const std::optional<Task> task = owners_.any(process)) pids.push_back(task->process->pid);
  }
  if (!alarms_.have_gone_off(pids)) return;
  is_alarmed_ = true;
  const int64_t grant_ns = std::clamp<int64_t>(reserve_ns_ - kLargestReserveNs / 2, 0, whole.cpu_ns * 5 / 4);
  reserve_ns_ -= grant_ns;
  allowance_ns_ += grant_ns;
}

void SocketSweep::keep(const socket_handle& handle) {
  if (handle.sign == SIGN_COUNT) current_.crowds.emplace_back(handle.inode, handle.process);
  if (handle.sign == SIGN_ASKS && ++current_.asking > kMostAsking) return;
  if (handle.sign != SIGN_STRUGGLES || current_.found.size() < kMostFound) current_.found.push_back(handle);
}

void SocketSweep::advance() {
  static const socket_query signs_only{};
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = monotonic_ns();
  accrue(now_ns);
  hurry_on_alarm(now_ns);
  for (int64_t cpu_ns = thread_cpu_ns(); allowance_ns_ > 0;) {
    if (!walk_) {
      const int64_t rest_ns = is_alarmed_ ? 0 : std::min(current_.cpu_ns * kRestForCost, kLongestRestNs);
      if (laps_ != 0 && now_ns - current_.began_ns < std::max(rest_ns, kShortestLapNs)) break;
      is_alarmed_ = false;
      walk_ = probe_.begin_walk();
      previous_ = std::exchange(current_, Lap{.began_ns = now_ns});
      ++laps_;
    }
    const bool has_more = probe_.step(*walk_, signs_only);
    for (const socket_handle& handle : walk_->found) keep(handle);
    if (!has_more) walk_.reset();
    lap_ns_ = has_more ? std::max(lap_ns_, now_ns - current_.began_ns) : now_ns - current_.began_ns;
    const int64_t before_ns = std::exchange(cpu_ns, thread_cpu_ns());
    allowance_ns_ -= cpu_ns - before_ns;
    current_.cpu_ns += cpu_ns - before_ns;
  }
  // The counts are first read as soon as it is known that laps are long.
  if (alarms_read_ns_ == 0) hurry_on_alarm(now_ns);
}

void SocketSweep::charge(int64_t cpu_ns) {
  const std::lock_guard lock(mutex_);
  allowance_ns_ -= cpu_ns;
}

std::vector<socket_handle> SocketSweep::suspects() {
  const std::lock_guard lock(mutex_);
  std::vector<socket_handle> all;
  FlatMap<bool> listed;
  const auto add = [&](const Lap& lap) {
    for (const socket_handle& handle : lap.found) {
      if (handle.sign != SIGN_COUNT && listed.insert(mix(handle.process, handle.inode)).second)
        all.push_back(handle);
    }
  };
  add(current_);
  if (walk_) add(previous_);
  return all;
}

std::vector<socket_handle> SocketSweep::news(Bookmark& bookmark) {
  const std::lock_guard lock(mutex_);
  std::vector<socket_handle> all;
  const auto add = [&](const Lap& lap, uint64_t number) {
    if (number < bookmark.lap) return;
    const auto start = static_cast<ptrdiff_t>(number == bookmark.lap ? bookmark.index : 0);
    all.insert(all.end(), lap.found.begin() + start, lap.found.end());
  };
  if (laps_ > 1) add(previous_, laps_ - 1);
  add(current_, laps_);
  bookmark = {laps_, current_.found.size()};
  return all;
}

std::optional<std::vector<socket_handle>> SocketSweep::seek(std::span<const uint32_t> first_sequences) {
  const std::lock_guard lock(mutex_);
  if (reserve_ns_ <= 0) return std::nullopt;
  std::vector<socket_handle> all;
  const int64_t began_ns = thread_cpu_ns();
  probe_.walk_all(query_for_peers(first_sequences), [&](std::span<const socket_handle> found) {
    std::ranges::copy_if(found, std::back_inserter(all),
                         [](const socket_handle& handle) { return handle.sign == SIGN_WANTED; });
  });
  reserve_ns_ -= thread_cpu_ns() - began_ns;
  return all;
}

std::string SocketSweep::caveat() {
  const std::lock_guard lock(mutex_);
  if (lap_ns_ < kSlowLapNs) return {};
  return fmt::format("there are so many sockets that each is looked at only every {}", format_age(lap_ns_));
}

}  // namespace kerntop
