#include "collectors/userspace/runtimes/go/go_jobs.hpp"

#include <csignal>

#include "base/units.hpp"
#include "collectors/userspace/process/proc_files.hpp"

namespace kerntop {

bool looks_like_go(int32_t pid) {
  // Go catches nearly every signal. Few other programs want both of the first two, let alone all.
  uint64_t wanted = 0;
  for (const unsigned number : {SIGURG, SIGPROF, SIGSEGV, SIGSTKFLT}) wanted |= uint64_t{1} << (number - 1);
  constexpr std::string_view kCaught = "\nSigCgt:\t";
  const std::string status = read_file(proc_path(pid, "status")).value_or("");
  const size_t line = status.find(kCaught);
  if (line == std::string::npos) return false;
  std::string_view mask = std::string_view(status).substr(line + kCaught.size());
  return (take_hex(mask) & wanted) == wanted;
}

GoRequest go_request(int32_t pid) {
  // A process in a time namespace has a clock of its own. The fraction of a second only makes ages less.
  const std::string offsets = read_file(proc_path(pid, "timens_offsets")).value_or("");
  const int64_t offset_ns = number_after(offsets, "monotonic").value_or(0) * kSecond;
  return {pid, monotonic_ns() + offset_ns};
}

void GoJobs::ask(int32_t pid, std::function<void(Goroutines)> done) {
  send({{{pid, pid}}, encode_go_request(go_request(pid))},
       [done = std::move(done)](std::string_view answer) { done(decode_goroutines(answer)); });
}

}  // namespace kerntop
