// Prints a capture of what a runtime's reader reads, packed:  capture_runtime RUNTIME first|later TID...
// A later reading has the memo of the first, and so holds nothing of the runtime's own files.
#include <unistd.h>

#include "base/text.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/process/proc_files.hpp"
#include "collectors/userspace/runtimes/runtime.hpp"
#include "tests/replay/userspace/captures.hpp"

namespace kerntop {
namespace {

AskedThread asked_thread(int32_t tid) {
  const std::vector<std::string> call = split(read_file(proc_path(tid, "syscall")).value_or(""), " ");
  const auto pid = static_cast<int32_t>(
      number_after(read_file(proc_path(tid, "status")).value_or(""), "Tgid:").value_or(0));
  return {pid, tid,
          call.size() > 1 && call[0] == std::to_string(CALL_futex) ? std::stoull(call[1], nullptr, 16) : 0};
}

int print_capture(const std::vector<std::string>& arguments) {
  RuntimeRequest request{static_cast<uint32_t>(
      std::ranges::find(all_runtimes(), arguments.at(0), &Runtime::name) - all_runtimes().begin())};
  JobOrder order;
  for (const std::string& tid : std::span(arguments).subspan(2)) {
    const int32_t pid = request.threads.emplace_back(asked_thread(std::stoi(tid))).pid;
    order.targets.push_back({pid, pid});
  }
  request.main_id = request.threads.at(0).pid;
  Job job(order, -1);
  const OpenProcess live = [&](int32_t pid) { return job.open_process(pid); };
  if (arguments[1] == "later")
    request.memo = Reading::decode(parsers::read_runtime(request.encode(), live)).memo;
  ProcessCapture capture;
  capture.request = request.encode();
  parsers::read_runtime(capture.request, capture.record(live));
  return write_all(STDOUT_FILENO, replay::pack(capture));
}

}  // namespace
}  // namespace kerntop

int main(int argc, char** argv) { return kerntop::print_capture({argv + 1, argv + argc}); }
