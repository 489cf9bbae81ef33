// This comes first, since the next header includes libtracefs's as it is.
#include "collectors/tracefs/libtracefs.hpp"
// clang-format off
#include <trace-cmd.h>
// clang-format on

#include <bit>
#include <exception>
#include <set>

#include "base/failure.hpp"
#include "collectors/import/trace_files.hpp"
#include "collectors/import/trace_replay.hpp"

// libtracecmd exports this, but leaves it out of its header.
extern "C" __attribute__((weak)) const char* tracecmd_get_trace_clock(tracecmd_input* handle);

namespace kerntop {
namespace {

using Handle = Owned<tracecmd_input, tracecmd_close>;

// A file's buffers, to be read once.
class TraceDat {
 public:
  using Visit = std::function<void(const tep_record&, std::string_view)>;

  explicit TraceDat(const std::string& path)
      : top_(tracecmd_open(path == "-" ? "/dev/stdin" : path.c_str(), TRACECMD_FL_LOAD_NO_PLUGINS)) {
    if (!top_) fail("this trace.dat is cut short or damaged: libtracecmd cannot open it");
    if (tep_is_file_bigendian(formats()) != (std::endian::native == std::endian::big))
      fail("this trace.dat is from a machine of the other byte order");
    buffers_.push_back(top_.get());
    for (int index = 0; index < tracecmd_buffer_instances(top_.get()); ++index) {
      instances_.emplace_back(tracecmd_buffer_instance_handle(top_.get(), index));
      if (!instances_.back())
        fail("this trace.dat is cut short or damaged: libtracecmd cannot open one of its buffers");
      buffers_.push_back(instances_.back().get());
    }
  }

  [[nodiscard]] tep_handle* formats() const { return tracecmd_get_tep(top_.get()); }

  // A clock of its buffers that does not count nanoseconds, or nothing. The library converts tsc2nsec.
  [[nodiscard]] std::string odd_clock() const {
    const std::set<std::string> good{"local",    "global", "perf", "mono",
                                     "mono_raw", "boot",   "tai",  "tsc2nsec"};
    for (tracecmd_input* buffer : buffers_) {
      const char* clock = tracecmd_get_trace_clock != nullptr ? tracecmd_get_trace_clock(buffer) : nullptr;
      if (clock != nullptr && *clock != '\0' && !good.contains(clock))
        return std::string(clock).substr(0, 32);
    }
    return {};
  }

  // In time order.
  void each(const TraceReplay& replay, const Visit& visit) {
    Walk walk{replay, visit, 0, nullptr};
    const int result =
        tracecmd_iterate_events_multi(buffers_.data(), static_cast<int>(buffers_.size()), on_record, &walk);
    if (walk.failure) std::rethrow_exception(walk.failure);
    if (result < 0) fail("this trace.dat is damaged: libtracecmd cannot read its events");
  }

 private:
  struct Walk {
    const TraceReplay& replay;
    const Visit& visit;
    int64_t records;
    std::exception_ptr failure;
  };

  // Exceptions must not pass through the library.
  static int on_record(tracecmd_input* /*handle*/, tep_record* record, int /*cpu*/, void* context) {
    auto& walk = *static_cast<Walk*>(context);
    if (walk.failure) return -1;
    try {
      walk.visit(*record,
                 {static_cast<const char*>(record->data), static_cast<size_t>(std::max(record->size, 0))});
      if (++walk.records % 65536 == 0) walk.replay.report_progress(std::nullopt);
    } catch (...) {
      walk.failure = std::current_exception();
    }
    return walk.failure ? -1 : 0;
  }

  Handle top_;
  std::vector<Handle> instances_;
  std::vector<tracecmd_input*> buffers_;
};

// trace-cmd record describes the events that it enabled, but trace-cmd extract all that the kernel has.
// Only a first pass through such a file tells which were recorded.
std::vector<EventFormat> recorded_formats(const std::string& path, tep_handle* described,
                                          const TraceReplay& replay) {
  constexpr size_t kManySystems = 20;
  std::vector<EventFormat> formats;
  std::set<std::string> systems;
  for (int index = 0; index < tep_get_events_count(described); ++index)
    systems.insert(formats.emplace_back(EventFormat::of(*tep_get_event(described, index))).system);
  if (systems.size() < kManySystems) return formats;
  std::vector<bool> occurs(UINT16_MAX + 1);
  TraceDat(path).each(replay, [&](const tep_record& /*record*/, std::string_view raw) {
    occurs[EventDecoder::id_of(raw)] = true;
  });
  std::erase_if(formats,
                [&](const EventFormat& format) { return !occurs[static_cast<uint16_t>(format.id)]; });
  return formats;
}

}  // namespace

void read_trace_dat(const std::string& path, TraceReplay& replay) {
  tracecmd_set_loglevel(TEP_LOG_NONE);
  TraceDat file(path);
  tep_handle* formats = file.formats();
  // libtracecmd 3.1 does not pass the page size on. A trace buffer's page is the same, unless it was changed.
  const int page_size = tep_get_page_size(formats);
  replay.set_page_size(static_cast<uint64_t>(page_size != 0 ? page_size : tep_get_sub_buffer_size(formats)));
  replay.note = "trace.dat does not say which process a thread is in, so each thread stands as a process";
  replay.memory_note =
      "if only some tasks were recorded (-F, -P), pages that others freed still count as held";
  if (const std::string clock = file.odd_clock(); !clock.empty()) replay.distrust_clock(clock);
  replay.name_frames = [formats](std::span<const uint64_t> addresses) {
    std::vector<std::string> names;
    names.reserve(addresses.size());
    for (const uint64_t address : addresses) {
      const char* function = tep_find_function(formats, address - 1);
      names.push_back(function != nullptr ? function : fmt::format("{:#x}", address));
    }
    return names;
  };
  for (const EventFormat& format : recorded_formats(path, formats, replay)) replay.learn(format);

  file.each(replay, [&](const tep_record& record, std::string_view raw) {
    if (record.missed_events != 0) replay.lose(record.missed_events);
    const auto time_ns = static_cast<int64_t>(record.ts);
    const int32_t tid = EventDecoder::tid_of(raw);
    // Only a recording of all tasks has the idle one.
    if (tid == 0) replay.memory_note.clear();
    if (!replay.knows_task(tid) && tep_is_pid_registered(formats, tid))
      replay.name_task(time_ns, tid, tid, tep_data_comm_from_pid(formats, tid));
    replay.event(time_ns, tid, tid, raw);
  });
}

}  // namespace kerntop
