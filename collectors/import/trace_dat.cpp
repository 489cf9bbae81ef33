// Keeps out libtracefs's header, which is not needed here and in 1.6 is not valid C++.
#define _TRACE_FS_H  // NOLINT(bugprone-reserved-identifier)
#include <sched.h>
#include <trace-cmd.h>

#include <bit>
#include <exception>

#include "base/failure.hpp"
#include "collectors/import/trace_files.hpp"
#include "collectors/import/trace_replay.hpp"

namespace kerntop {
namespace {

using Handle = Owned<tracecmd_input, tracecmd_close>;

struct Reading {
  TraceReplay& replay;
  tep_handle* formats;
  int64_t records = 0;
  std::exception_ptr failure;

  void take(const tep_record& record) {
    if (record.missed_events != 0) replay.lose(record.missed_events);
    const std::string_view raw(static_cast<const char*>(record.data),
                               static_cast<size_t>(std::max(record.size, 0)));
    const auto time_ns = static_cast<int64_t>(record.ts);
    const int32_t tid = EventDecoder::tid_of(raw);
    if (!replay.knows_task(tid) && tep_is_pid_registered(formats, tid))
      replay.name_task(time_ns, tid, tid, tep_data_comm_from_pid(formats, tid));
    replay.event(time_ns, tid, tid, raw);
    if (++records % 65536 == 0) replay.report_progress(std::nullopt);
  }
};

// Exceptions must not pass through the library.
int on_record(tracecmd_input* /*handle*/, tep_record* record, int /*cpu*/, void* context) {
  auto& reading = *static_cast<Reading*>(context);
  try {
    if (!reading.failure) reading.take(*record);
  } catch (...) {
    reading.failure = std::current_exception();
  }
  return reading.failure ? -1 : 0;
}

}  // namespace

void read_trace_dat(const std::string& path, TraceReplay& replay) {
  tracecmd_set_loglevel(TEP_LOG_NONE);
  const Handle top(tracecmd_open(path == "-" ? "/dev/stdin" : path.c_str(), TRACECMD_FL_LOAD_NO_PLUGINS));
  if (!top) fail("this trace.dat is cut short or damaged: libtracecmd cannot open it");
  tep_handle* formats = tracecmd_get_tep(top.get());
  if (tep_is_file_bigendian(formats) != (std::endian::native == std::endian::big))
    fail("this trace.dat is from a machine of the other byte order");
  // libtracecmd 3.1 does not pass the page size on. A trace buffer's page is the same, unless it was changed.
  const int page_size = tep_get_page_size(formats);
  replay.set_page_size(static_cast<uint64_t>(page_size != 0 ? page_size : tep_get_sub_buffer_size(formats)));
  replay.note = "trace.dat does not say which process a thread is in, so each thread stands as a process";
  for (int index = 0; index < tep_get_events_count(formats); ++index)
    replay.learn(EventFormat::of(*tep_get_event(formats, index)));

  std::vector<Handle> instances;
  std::vector<tracecmd_input*> buffers{top.get()};
  for (int index = 0; index < tracecmd_buffer_instances(top.get()); ++index) {
    instances.emplace_back(tracecmd_buffer_instance_handle(top.get(), index));
    if (!instances.back())
      fail("this trace.dat is cut short or damaged: libtracecmd cannot open one of its buffers");
    buffers.push_back(instances.back().get());
  }
  Reading reading{replay, formats, 0, nullptr};
  const int result =
      tracecmd_iterate_events_multi(buffers.data(), static_cast<int>(buffers.size()), on_record, &reading);
  if (reading.failure) std::rethrow_exception(reading.failure);
  if (result < 0) fail("this trace.dat is damaged: libtracecmd cannot read its events");
}

}  // namespace kerntop
