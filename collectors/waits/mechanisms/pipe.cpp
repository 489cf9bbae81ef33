// A write to a full pipe.
#include <fcntl.h>

#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

// A reader that takes little at a time moves on within the oldest buffer, and wakes nobody.
uint64_t read_so_far(const KernelObject& pipe) {
  const uint64_t tail = pipe.number("pipe_inode_info.tail");
  const uint64_t slot = tail & (pipe.number("pipe_inode_info.ring_size") - 1);
  return mix(tail,
             pipe.follow("pipe_inode_info.bufs").element("pipe_buffer", slot).number("pipe_buffer.offset"));
}

KernelObject full_pipe(Sleeper& sleeper) {
  if (const Polled polled = polled_file(sleeper); polled.to_write && pipe_of(polled.file)) return polled.file;
  if (sleeper.calls(
          {CALL_write, CALL_writev, CALL_pwritev2, CALL_sendfile, CALL_vmsplice, CALL_tee, CALL_splice})) {
    const KernelObject file = sleeper.file_argument(sleeper.calls({CALL_splice}) ? 2
                                                    : sleeper.calls({CALL_tee})  ? 1
                                                                                 : 0);
    if (sleeper.is_queued_on(pipe_of(file).member("pipe_inode_info.wr_wait"))) return file;
  }
  return sleeper.memory.at(0);
}

bool reads_empty_pipe(Sleeper& sleeper) {
  return sleeper.calls({CALL_read, CALL_readv}) &&
         sleeper.is_queued_on(pipe_of(sleeper.file_argument(0)).member("pipe_inode_info.rd_wait"));
}

}  // namespace

Wait wait_on_full_pipe(const KernelObject& file, const WaitKind& kind) {
  const KernelObject pipe = pipe_of(file);
  const uint64_t inode = file.follow("file.f_inode").number("inode.i_ino");
  Wait wait = peer_wait(pipe, kind, fmt::format("pipe:[{}]", inode));
  wait.phrase = "on the full " + wait.name;
  wait.object = mix(wait.object, inode);
  wait.flow = Wait::Flow::awaits_room;
  wait.look = [pipe, inode](Lookups& lookups) {
    std::vector<opener_record> openers = lookups.openers({pipe.address(), inode});
    std::erase_if(openers, [&](const opener_record& opener) {
      return (pipe.memory().at(opener.file).number("file.f_flags") & O_ACCMODE) == O_WRONLY;
    });
    Holding holding = held_by(openers);
    holding.progress = read_so_far(pipe);
    return holding;
  };
  return wait;
}

std::optional<Wait> pipe_wait(Sleeper& sleeper) {
  sleeper.is_idle = reads_empty_pipe(sleeper);
  const KernelObject file = full_pipe(sleeper);
  if (!file || (file.number("file.f_flags") & O_ACCMODE) == O_RDONLY) return std::nullopt;
  return wait_on_full_pipe(file, waits::full_pipe);
}

}  // namespace kerntop
