// A parent that waits for its vfork child to exec or exit.
#include "collectors/waits/mechanism.hpp"

namespace kerntop {

std::optional<Wait> vfork_wait(Sleeper& sleeper) {
  const bool forks = sleeper.calls({CALL_clone, CALL_clone3, CALL_vfork});
  if (!forks && !(sleeper.is(THREAD_BLOCKED) && sleeper.is_in({"kernel_clone"}))) return std::nullopt;
  const uint64_t stack = sleeper.task().number("task_struct.stack");
  for (const KernelObject& child :
       sleeper.memory.list(sleeper.task().member("task_struct.children"), "task_struct.sibling")) {
    // What the child will complete lies on its parent's stack.
    const uint64_t done = child.number("task_struct.vfork_done");
    if (done < stack || done >= sleeper.record.stack_end) continue;
    Wait wait = peer_wait(child, waits::vfork, "");
    wait.phrase = "on vfork";
    wait.look = [child, done](Lookups&) {
      if (child.number("task_struct.vfork_done") != done) return Holding{};
      return Holding{.tasks = {child.address()}, .certain = true};
    };
    return wait;
  }
  return std::nullopt;
}

}  // namespace kerntop
