#include "collectors/tabs/threads/calls.hpp"

namespace kerntop {
namespace {

const KnownCall* call_of(const ThreadState& thread) {
  return thread.call && !thread.call->of_32_bits ? known_call(thread.call->number) : nullptr;
}

// The registers of any other may tell of a call that has returned.
bool is_asleep(const ThreadState& thread) {
  return !thread.on_cpu && (thread.state == 'S' || thread.state == 'D');
}

}  // namespace

std::string activity_of(const ThreadState& thread) {
  if (thread.state == 'Z') return "exited";
  if (thread.state == 'T') return "stopped";
  if (thread.state == 'F') return "frozen";
  if (!is_asleep(thread)) return "running";
  if (const KnownCall* known = call_of(thread)) return known->name;
  if (thread.call)
    return fmt::format("{}system call {}", thread.call->of_32_bits ? "32-bit " : "", thread.call->number);
  return thread.registers.pc != 0 ? "a page fault or other trap" : "asleep in the kernel";
}

Subject subject_of(const ThreadState& thread) {
  const KnownCall* known = is_asleep(thread) ? call_of(thread) : nullptr;
  return known != nullptr ? known->first_argument : Subject::other;
}

}  // namespace kerntop
