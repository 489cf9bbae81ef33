#include "collectors/tabs/io/tab.hpp"

#include "collectors/kernel/in_turns.hpp"
#include "model/columns.hpp"

namespace kerntop {

SpecPtr io_spec(bool with_files) {
  auto spec = columns::thread_tab(
      "io", "I/O", "read and write system calls",
      {{"syscall", Kind::name, "the system call"}, {"error", Kind::name, "the name of the errno"}});
  if (with_files)
    spec->dimensions.push_back(
        {"file", Kind::path, "a file, by its full path in the task's mount namespace"});
  spec->measures = {
      columns::counter("reads", "READS", Unit::count, 3, "read calls that returned, failed ones too"),
      columns::counter("read_requested_bytes", "RASKED", Unit::bytes, 7, "bytes that reads asked for"),
      columns::counter("read_bytes", "READ", Unit::bytes, 1, "bytes read"),
      columns::counter("read_errors", "RERR", Unit::count, 9, "reads that failed"),
      columns::counter("writes", "WRITES", Unit::count, 4, "write calls that returned, failed ones too"),
      columns::counter("write_requested_bytes", "WASKED", Unit::bytes, 8, "bytes that writes offered"),
      columns::counter("write_bytes", "WRITTEN", Unit::bytes, 2, "bytes written"),
      columns::counter("write_errors", "WERR", Unit::count, 10, "writes that failed"),
      columns::counter("errors", "ERRS", Unit::count, 5, "calls that failed"),
      columns::counter("bytes", "BYTES", Unit::bytes, 0, "bytes read and written"),
      columns::counter("wait_ns", "TIME", Unit::nanoseconds, 6, "time in the calls"),
  };
  spec->levels = {"process", "syscall", "error"};
  spec->sort = "bytes";
  spec->streams = true;
  return spec;
}

TabEntry io_tab(const Capture& capture) {
  return {io_spec(capture.io_from_bpf), [](Kernel& kernel) {
            const bool from_bpf = kernel.capture().io_from_bpf;
            return in_turns(kernel, io_spec(from_bpf), "read and write calls",
                            from_bpf ? make_bpf_io_collector : make_io_collector, make_counted_io_collector);
          }};
}

}  // namespace kerntop
