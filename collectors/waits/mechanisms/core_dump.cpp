// A process that has crashed, and cannot end until the program in kernel.core_pattern has taken its core.
#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

// Until Linux 5.16 it belonged to the memory, not to the process.
KernelObject core_dump_of(const KernelObject& task) {
  return task.memory().has("signal_struct.core_state")
             ? task.follow("task_struct.signal").follow("signal_struct.core_state")
             : task.follow("task_struct.mm").follow("mm_struct.core_state");
}

// The file has no descriptor, but is among the dump's parameters on the stack. The thread waits for room in
// it or, with kernel.core_pipe_limit, for the handler to close it.
KernelObject pipe_to_handler(Sleeper& sleeper) {
  for (const KernelObject& file : sleeper.pointers_on_stack()) {
    const KernelObject pipe = file.follow("file.private_data");
    if (!sleeper.memory.is_ordinary(pipe.address(), sleeper.record.task)) continue;
    const auto is_head = [&](const KernelObject& head) {
      return head == pipe.member("pipe_inode_info.wr_wait") || head == pipe.member("pipe_inode_info.rd_wait");
    };
    if (std::ranges::any_of(sleeper.queue_heads(), is_head) && pipe_of(file) == pipe) return file;
  }
  return sleeper.memory.at(0);
}

}  // namespace

std::optional<Wait> core_dump_wait(Sleeper& sleeper) {
  // A thread that dumps is in no system call, and the others are blocked.
  if (sleeper.record.syscall >= 0 && !sleeper.is(THREAD_BLOCKED)) return std::nullopt;
  const KernelObject dump = core_dump_of(sleeper.task());
  const KernelObject dumper = dump.member("core_state.dumper").follow("core_thread.task");
  if (!dumper) return std::nullopt;
  if (dumper != sleeper.task()) {
    if (!sleeper.is_in({"do_exit"}) || dump.number("core_state.nr_threads") != 0) return std::nullopt;
    Wait wait = peer_wait(dump, waits::coredump, "");
    wait.phrase = "for a core dump from";
    wait.is_open_ended = true;
    wait.look = [dumper](Lookups&) { return Holding{.tasks = {dumper.address()}, .certain = true}; };
    return wait;
  }
  const KernelObject file = pipe_to_handler(sleeper);
  if (!file) return std::nullopt;
  Wait wait = wait_on_full_pipe(file, waits::coredump);
  wait.phrase = "on its core dump's " + wait.name;
  return wait;
}

}  // namespace kerntop
