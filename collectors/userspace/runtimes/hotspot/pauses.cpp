#include "collectors/userspace/runtimes/hotspot/pauses.hpp"
#include "base/units.hpp"

namespace kerntop::hotspot {

void add_pauses(Memory& memory, const Layout& layout, Reading& into) {
  struct Prologue {
    uint32_t magic, versions, used_bytes, overflow;
    int64_t changed;
    uint32_t first_entry, entries;
  };
  struct Entry {
    uint32_t bytes, name, elements, kinds, value;
  };
  constexpr uint32_t kMostBytes = 256 << 10U;
  const uint64_t start = memory.try_get<uint64_t>(layout.counters).value_or(0);
  const std::optional<Prologue> prologue = start != 0 ? memory.try_get<Prologue>(start) : std::nullopt;
  if (!prologue) return;
  const std::string bytes = memory.read(start, std::min(prologue->used_bytes, kMostBytes));
  for (size_t at = prologue->first_entry; at + sizeof(Entry) <= bytes.size();) {
    const auto entry = load<Entry>(&bytes[at]);
    if (entry.bytes < sizeof entry + sizeof(int64_t) || entry.bytes > bytes.size() - at) return;
    const std::string_view whole(&bytes[at], entry.bytes);
    at += entry.bytes;
    if (entry.name >= entry.bytes || entry.value > entry.bytes - sizeof(int64_t)) continue;
    const std::string_view name = whole.substr(entry.name, whole.find('\0', entry.name) - entry.name);
    // On Linux, its ticks are nanoseconds.
    const int64_t time_ns = std::max<int64_t>(load<int64_t>(&whole[entry.value]), 0);
    if (name == "sun.rt.safepointTime") into.paused_ns = time_ns;
    if (name.starts_with("sun.gc.collector.") && name.ends_with(".time"))
      into.collecting_ns = saturating_sum(into.collecting_ns, time_ns);
  }
}

}  // namespace kerntop::hotspot
