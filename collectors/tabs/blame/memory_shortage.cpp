#include "collectors/tabs/blame/memory_shortage.hpp"

#include "base/handles.hpp"

namespace kerntop {
namespace {

// A process that has lately grown by this much is growing.
constexpr Value kLeastGrowthBytes = 8 << 20;
// These are percentages of the machine's memory. Those that are growing are the takers once they have taken
// this much between them, so that the churn of a small heap accuses nobody.
constexpr Value kLeastTakenPercent = 5;
constexpr Value kLargeProcessPercent = 10;
constexpr Value kLeastCachePercent = 15;

}  // namespace

bool is_mostly_reread(Value refaulted_pages, Value read_bytes) {
  return refaulted_pages * page_bytes() > read_bytes / 4;
}

bool MemoryShortage::reclaims() const { return is_recent(reclaimed_ns_, now_ns_); }
bool MemoryShortage::is_exhausted() const { return is_recent(exhausted_ns_, now_ns_); }
bool MemoryShortage::rereads() const { return is_recent(reread_ns_, now_ns_); }

void MemoryShortage::measure(std::string_view vmstat, bool is_first) {
  const auto count = [&](const char* key) { return number_after(vmstat, key).value_or(0); };
  // These scans are the machine's own, not those on behalf of a cgroup's limit.
  const Counts now{count("pgscan_kswapd ") + count("pgscan_direct "),
                   count("workingset_refault_file ") + count("workingset_refault_anon "),
                   count("pgpgin ") * 1024, count("pswpin "), count("pswpout ")};
  const Counts before = std::exchange(counts_, now);
  if (is_first) return;
  refaulted_pages_ = now.refaulted - before.refaulted;
  if (now.scanned > before.scanned) reclaimed_ns_ = now_ns_;
  if (!reclaims()) return;
  const Value cache_bytes = (count("nr_active_file ") + count("nr_inactive_file ")) * page_bytes();
  const bool swaps = now.swapped_in > before.swapped_in && now.swapped_out > before.swapped_out;
  if (swaps || cache_bytes < machine_bytes_ / 100 * kLeastCachePercent) exhausted_ns_ = now_ns_;
  if (refaulted_pages_ > 0 && is_mostly_reread(refaulted_pages_, now.read_bytes - before.read_bytes))
    reread_ns_ = now_ns_;
}

void MemoryShortage::note_size(const Size& size, bool is_first) {
  Process& process = processes_[size.task];
  if (is_first) process = {size.bytes, size.bytes};
  // One that has taken all there is can grow no more, and must not be forgotten for that.
  const Value faded_bytes = process.growth_bytes / (is_exhausted() ? 64 : 4);
  const Value growth_bytes = process.growth_bytes - faded_bytes + size.bytes - process.bytes;
  process = {size.bytes, std::min(process.least_bytes, size.bytes), std::max<Value>(growth_bytes, 0),
             now_ns_};
}

void MemoryShortage::find_takers() {
  growers_.clear();
  holders_.clear();
  Value taken_bytes = 0;
  processes_.for_each([&](uint64_t key, const Process& process) {
    const bool grows = process.growth_bytes >= kLeastGrowthBytes;
    const bool is_large = process.bytes >= machine_bytes_ / 100 * kLargeProcessPercent;
    const auto info = grows || is_large ? tasks_.by_key(key) : std::nullopt;
    if (!info) return;
    const auto taker = [&](Value bytes) {
      return Taker{{.culprit = CulpritLabels::of(info->task, false), .weight = static_cast<double>(bytes)},
                   info->task.process->key};
    };
    if (grows) {
      growers_.push_back(taker(process.growth_bytes));
      taken_bytes += process.bytes - process.least_bytes;
    }
    if (is_large) holders_.push_back(taker(process.bytes));
  });
  if (taken_bytes < machine_bytes_ / 100 * kLeastTakenPercent) growers_.clear();
}

void MemoryShortage::update(int64_t now_ns, const std::vector<Size>& sizes, std::string_view vmstat) {
  const bool is_first = std::exchange(now_ns_, now_ns) == 0;
  measure(vmstat, is_first);
  for (const Size& size : sizes) note_size(size, is_first);
  processes_.erase_if([&](const Process& process) { return process.seen_ns != now_ns_; });
  find_takers();
}

std::vector<Charge> MemoryShortage::takers(const Task& victim) const {
  if (!reclaims()) return {};
  // If the memory was taken unseen, those that hold it stand in.
  const std::vector<Taker>& all = growers_.empty() && is_exhausted() ? holders_ : growers_;
  // A hog must not seem to wait because of the smaller processes that it hurts.
  const auto own = std::ranges::find(all, victim.process->key, &Taker::process);
  std::vector<Charge> found;
  for (const Taker& taker : all) {
    if (own == all.end() || taker.charge.weight >= own->charge.weight) found.push_back(taker.charge);
  }
  return found;
}

}  // namespace kerntop
