#include "collectors/tabs/disk/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr disk_spec() {
  auto spec = columns::process_tab(
      "disk", "Disk", "block requests, by device and by the process that caused them",
      {{"device", Kind::name, "a block device, by its name in /proc/diskstats"},
       {"operation", Kind::name, "read, write, flush or discard"},
       {"file", Kind::path, "a file, by its path under its file system's oldest mount"}});
  spec->measures = {
      columns::counter("requests", "REQS", Unit::count, 1, "block requests completed"),
      columns::counter("bytes", "BYTES", Unit::bytes, 2, "bytes that they read, wrote or discarded"),
      columns::counter("wait_ns", "WAIT", Unit::nanoseconds, 0,
                       "time from submission to completion, added up over requests"),
      columns::percentile(50, 4),
      columns::percentile(99, 3),
      columns::largest("max_wait_ns", "MAX", Unit::nanoseconds, 6, "the longest single request"),
      columns::gauge("in_flight", "FLIGHT", Unit::count, 5, "requests submitted and not yet completed"),
      columns::counter("errors", "ERRORS", Unit::count, 7, "requests that failed"),
  };
  spec->levels = {"device", "process", "operation"};
  spec->sort = "wait_ns";
  spec->histogram = "request latency";
  spec->open_levels = 1;
  spec->presentation.histogram_ceiling = "max_wait_ns";
  return spec;
}

TabEntry disk_tab(const Capture& /*capture*/) { return {disk_spec(), make_disk_collector}; }

}  // namespace kerntop
