// Prints a capture of what a parser reads of a process, packed:
//   capture names PID ADDRESS   the stack of its first thread, which sleeps, and the variable at that address
//   capture goroutines PID
#include <unistd.h>

#include "base/text.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/process/proc_files.hpp"
#include "collectors/userspace/runtimes/go/go_jobs.hpp"
#include "collectors/userspace/symbols/unwinder.hpp"
#include "tests/replay/userspace/captures.hpp"

namespace kerntop {
namespace {

std::string names_request(int32_t pid, uint64_t variable) {
  // Its last two words are the stack pointer and the program counter.
  const std::vector<std::string> words = split(read_file(proc_path(pid, "syscall")).value_or(""), " \n");
  UserStack stack{.tid = pid};
  stack.registers.sp = stack.registers.numbered[7] = std::stoull(words.at(words.size() - 2), nullptr, 16);
  stack.registers.pc = std::stoull(words.back(), nullptr, 16);
  return encode_name_request({pid, {stack}, {variable}});
}

int print_capture(const std::vector<std::string>& arguments) {
  const int32_t pid = std::stoi(arguments.at(1));
  const bool names = arguments[0] == "names";
  ProcessCapture capture;
  capture.request = names ? names_request(pid, std::stoull(arguments.at(2), nullptr, 16))
                          : encode_go_request(go_request(pid));
  Job job({{{pid, pid}}}, -1);
  (names ? parse_names : parsers::goroutines)(
      capture.request, capture.record([&](int32_t each) { return job.open_process(each); }));
  return write_all(STDOUT_FILENO, replay::pack(capture));
}

}  // namespace
}  // namespace kerntop

int main(int argc, char** argv) { return kerntop::print_capture({argv + 1, argv + argc}); }
