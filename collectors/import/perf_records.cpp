#include "collectors/import/perf_records.hpp"

#include <linux/perf_event.h>

#include <bit>

#include "base/bytes.hpp"
#include "collectors/import/trace_replay.hpp"

namespace kerntop {
namespace {

// Records that perf itself adds to the kernel's.
enum UserRecord : uint32_t {
  kFinishedRound = 68,
  kThreadMap = 73,
  kCompressed = 81,
  kCompressedAligned = 83
};

constexpr const char* kOnlySomeTasks =
    "only some tasks were recorded, so pages that others freed still count as held; record with -a";

size_t words(uint64_t flags) { return static_cast<size_t>(std::popcount(flags)) * sizeof(uint64_t); }

std::string name_of(const perf_event_attr& attribute) {
  if (attribute.type == PERF_TYPE_HARDWARE && attribute.config == PERF_COUNT_HW_CPU_CYCLES) return "cycles";
  if (attribute.type == PERF_TYPE_SOFTWARE && attribute.config == PERF_COUNT_SW_CPU_CLOCK) return "cpu-clock";
  if (attribute.type == PERF_TYPE_SOFTWARE && attribute.config == PERF_COUNT_SW_PAGE_FAULTS)
    return "page-faults";
  return attribute.type == PERF_TYPE_TRACEPOINT
             ? ""
             : fmt::format("perf event {}:{:#x}", attribute.type, attribute.config);
}

void skip_counter_values(ByteReader& in, uint64_t read_format) {
  constexpr uint64_t kLostCount = 1U << 4U;
  const uint64_t counters = (read_format & PERF_FORMAT_GROUP) != 0 ? in.native<uint64_t>() : 1;
  in.take(words(read_format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
  in.take(std::min<uint64_t>(counters, UINT16_MAX) *
          (sizeof(uint64_t) + words(read_format & (PERF_FORMAT_ID | kLostCount))));
}

// A call chain has markers between the kernel's part and the process's.
std::string_view kernel_part(std::string_view chain) {
  constexpr size_t kWord = sizeof(uint64_t);
  if (chain.size() < kWord || load<uint64_t>(chain.data()) != PERF_CONTEXT_KERNEL) return {};
  size_t end = kWord;
  while (end < chain.size() && end <= AllocationSites::kMostFrames * kWord &&
         load<uint64_t>(&chain[end]) < PERF_CONTEXT_MAX)
    end += kWord;
  return chain.substr(kWord, end - kWord);
}

}  // namespace

PerfRecords::PerfRecords(TraceReplay& replay) : replay_(replay) {
  replay_.name_frames = [this](std::span<const uint64_t> addresses) {
    std::vector<std::string> names = symbols_.name(replay_.host, addresses);
    if (symbols_.gives_offsets())
      replay_.stack_note =
          "perf.data has no symbols; to name its stacks, read it as root on the machine and kernel that "
          "recorded it";
    return names;
  };
}

void PerfRecords::add_mapping(uint32_t type, std::string_view body) {
  // The second form has a file's identity, its protection and its flags before the name.
  const size_t offset_at = 3 * sizeof(uint64_t);
  const size_t name_at = (type == PERF_RECORD_MMAP ? 4 : 8) * sizeof(uint64_t);
  if (body.size() > name_at && body.substr(name_at).starts_with("[kernel.kallsyms]_text"))
    symbols_.set_text_address(load<uint64_t>(&body[offset_at]));
}

void PerfRecords::replay_sample(const Held& held, std::string_view bytes) {
  std::array<uint64_t, AllocationSites::kMostFrames> stack;
  const size_t event_bytes = bytes.size() - held.frames * sizeof(uint64_t);
  std::memcpy(stack.data(), bytes.data() + event_bytes, bytes.size() - event_bytes);
  replay_.event(static_cast<int64_t>(held.time_ns), held.pid, held.tid, bytes.substr(0, event_bytes),
                std::span(stack).first(held.frames));
}

void PerfRecords::add_event_type(std::string_view attribute, std::string_view ids) {
  if (attribute.size() < PERF_ATTR_SIZE_VER0) fail("an event's description is too short");
  if (types_.size() == kMostEventTypes) fail("it has more than {} kinds of event", kMostEventTypes);
  if (types_by_id_.size() + ids.size() / sizeof(uint64_t) > kMostIds)
    fail("it has more than {} event ids", kMostIds);
  perf_event_attr known{};
  std::memcpy(&known, attribute.data(), PERF_ATTR_SIZE_VER0);
  for (ByteReader in(ids); in.left() >= sizeof(uint64_t);)
    types_by_id_[in.native<uint64_t>()] = static_cast<uint32_t>(types_.size());
  // The period and the frequency share a field.
  const bool traces = known.type == PERF_TYPE_TRACEPOINT;
  if (traces && (known.freq != 0 || known.sample_period > 1)) replay_.mark_sampled(known.config);
  if (traces && known.enable_on_exec != 0) replay_.memory_note = kOnlySomeTasks;
  types_.push_back({known.sample_type, known.read_format, known.sample_id_all != 0, name_of(known)});
}

const PerfRecords::EventType& PerfRecords::type_by_id(uint64_t id) {
  const uint32_t* index = types_by_id_.find(id);
  return types_[index != nullptr ? *index : 0];
}

// perf keeps the id at one place in all of a file's samples.
const PerfRecords::EventType& PerfRecords::type_of_sample(std::string_view body) {
  if (types_.empty()) fail("a sample comes before any event's description");
  const uint64_t layout = types_[0].sample_type;
  if (types_.size() == 1 || (layout & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) == 0) return types_[0];
  ByteReader in(body);
  if ((layout & PERF_SAMPLE_IDENTIFIER) == 0)
    in.take(words(layout & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
  return type_by_id(in.native<uint64_t>());
}

uint64_t PerfRecords::trailer_time(std::string_view body) {
  if (types_.empty() || !types_[0].has_trailer || body.size() < sizeof(uint64_t)) return latest_ns_;
  uint64_t layout = types_[0].sample_type;
  if ((layout & PERF_SAMPLE_IDENTIFIER) != 0)
    layout = type_by_id(load<uint64_t>(body.data() + body.size() - sizeof(uint64_t))).sample_type;
  const size_t from_end = words(layout & (PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                          PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER));
  if ((layout & PERF_SAMPLE_TIME) == 0 || from_end > body.size()) return latest_ns_;
  return load<uint64_t>(body.data() + body.size() - from_end);
}

void PerfRecords::add_sample(std::string_view body) {
  const EventType& type = type_of_sample(body);
  if (!type.name.empty()) return replay_.other_event(type.name);
  const auto has = [&](uint64_t field) { return (type.sample_type & field) != 0; };
  if (!has(PERF_SAMPLE_RAW) || !has(PERF_SAMPLE_TIME))
    fail("its trace events lack raw data or times; record with perf record -R -T");
  ByteReader in(body);
  Held held{0, PERF_RECORD_SAMPLE, -1, -1, 0, 0, 0};
  in.take(words(type.sample_type & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP)));
  if (has(PERF_SAMPLE_TID)) {
    held.pid = in.native<int32_t>();
    held.tid = in.native<int32_t>();
  }
  held.time_ns = in.native<uint64_t>();
  in.take(words(type.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                    PERF_SAMPLE_CPU | PERF_SAMPLE_PERIOD)));
  if (has(PERF_SAMPLE_READ)) skip_counter_values(in, type.read_format);
  std::string_view chain;
  if (has(PERF_SAMPLE_CALLCHAIN))
    chain = in.take(std::min<uint64_t>(in.native<uint64_t>(), UINT16_MAX) * sizeof(uint64_t));
  const std::string_view raw = in.take(in.native<uint32_t>());
  // A task that is far into its exit has no ids in the sample.
  if (held.tid < 0) held.pid = held.tid = EventDecoder::tid_of(raw);
  const std::string_view stack = replay_.wants_stacks() ? kernel_part(chain) : std::string_view();
  held.frames = static_cast<uint32_t>(stack.size() / sizeof(uint64_t));
  stack.empty() ? hold(held, raw) : hold(held, std::string(raw).append(stack));
}

// The kernel reports lost records as it goes, and perf reports the same again at the end, as lost samples.
void PerfRecords::add_loss(uint32_t type, std::string_view body) {
  ByteReader in(body);
  const uint64_t reported = std::max(lost_records_, lost_samples_);
  if (type == PERF_RECORD_LOST) in.native<uint64_t>();
  (type == PERF_RECORD_LOST ? lost_records_ : lost_samples_) +=
      std::min<uint64_t>(in.native<uint64_t>(), 1ULL << 40U);
  const uint64_t count = std::max(lost_records_, lost_samples_) - reported;
  if (count == 0 || count > INT64_MAX) return;
  const uint64_t time_ns = trailer_time(body);
  hold({time_ns != 0 ? time_ns : latest_ns_, PERF_RECORD_LOST, 0, 0, 0, 0, 0},
       {reinterpret_cast<const char*>(&count), sizeof count});
}

void PerfRecords::add_plain(uint32_t type, std::string_view body) {
  ByteReader in(body);
  Held held{0, type, 0, 0, 0, 0, 0};
  switch (type) {
    case PERF_RECORD_SAMPLE:
      return add_sample(body);
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      return add_mapping(type, body);
    case PERF_RECORD_COMM:
      held.time_ns = trailer_time(body);
      held.pid = in.native<int32_t>();
      held.tid = in.native<int32_t>();
      return hold(held, in.c_string().substr(0, 64));
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      held.pid = in.native<int32_t>();
      in.native<int32_t>();
      held.tid = in.native<int32_t>();
      held.parent_tid = in.native<int32_t>();
      held.time_ns = in.native<uint64_t>();
      return hold(held, {});
    case PERF_RECORD_LOST:
    case PERF_RECORD_LOST_SAMPLES:
      return add_loss(type, body);
    case PERF_RECORD_THROTTLE:
      // The kernel does not say how many events it skips from here on.
      held.time_ns = in.native<uint64_t>();
      if (!types_.empty() && type_by_id(in.native<uint64_t>()).name.empty())
        hold(held, std::string(sizeof(uint64_t), '\0'));
      return;
    case kThreadMap:
      // A recording of whole CPUs lists one thread, with the id -1.
      if (in.native<uint64_t>() > 0 && in.native<int32_t>() != -1) replay_.memory_note = kOnlySomeTasks;
      return;
    case kFinishedRound:
      return flush(std::exchange(latest_of_last_round_ns_, latest_ns_));
    default:
      return;
  }
}

void PerfRecords::add_compressed(std::string_view packed) {
  if (!inflater_) inflater_.emplace();
  while (inflater_->inflate(packed, unpacked_, 64 << 10U)) {
    std::string_view rest = unpacked_;
    while (rest.size() >= sizeof(perf_event_header)) {
      const auto header = load<perf_event_header>(rest.data());
      if (header.size < sizeof header) fail("a compressed record has an impossible size");
      if (header.size > rest.size()) break;
      add_plain(header.type, rest.substr(sizeof header, header.size - sizeof header));
      rest.remove_prefix(header.size);
    }
    unpacked_.erase(0, unpacked_.size() - rest.size());
  }
}

void PerfRecords::add(std::string_view record) {
  const uint32_t type = load<perf_event_header>(record.data()).type;
  const std::string_view body = record.substr(sizeof(perf_event_header));
  if (type == kCompressed) return add_compressed(body);
  if (type != kCompressedAligned) return add_plain(type, body);
  ByteReader in(body);
  add_compressed(in.take(in.native<uint64_t>()));
}

void PerfRecords::hold(Held held, std::string_view bytes) {
  held.offset = static_cast<uint32_t>(held_bytes_.size());
  held.size = static_cast<uint32_t>(bytes.size());
  held_bytes_ += bytes;
  held_.push_back(held);
  latest_ns_ = std::max(latest_ns_, held.time_ns);
  if (held_bytes_.size() + held_.size() * sizeof(Held) < kMostHeldBytes) return;
  std::stable_sort(held_.begin(), held_.end(),
                   [](const Held& left, const Held& right) { return left.time_ns < right.time_ns; });
  flush(held_[held_.size() / 2].time_ns);
}

void PerfRecords::flush(uint64_t until_ns) {
  const auto earlier = [](const Held& left, const Held& right) { return left.time_ns < right.time_ns; };
  if (!std::is_sorted(held_.begin(), held_.end(), earlier))
    std::stable_sort(held_.begin(), held_.end(), earlier);
  std::string kept_bytes;
  size_t kept = 0;
  for (Held held : held_) {
    const std::string_view bytes = std::string_view(held_bytes_).substr(held.offset, held.size);
    const auto time_ns = static_cast<int64_t>(held.time_ns);
    if (held.time_ns > until_ns) {
      held.offset = static_cast<uint32_t>(kept_bytes.size());
      kept_bytes += bytes;
      held_[kept++] = held;
    } else if (held.type == PERF_RECORD_SAMPLE) {
      replay_sample(held, bytes);
    } else if (held.type == PERF_RECORD_COMM) {
      replay_.name_task(time_ns, held.pid, held.tid, std::string(bytes));
    } else if (held.type == PERF_RECORD_FORK) {
      replay_.fork_task(time_ns, held.pid, held.tid, held.parent_tid);
    } else if (held.type == PERF_RECORD_EXIT) {
      replay_.exit_task(time_ns, held.tid);
    } else {
      replay_.lose(load<int64_t>(bytes.data()));
    }
  }
  held_.resize(kept);
  held_bytes_.assign(kept_bytes);
}

}  // namespace kerntop
