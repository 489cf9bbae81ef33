// Requests to a FUSE daemon.
#include "collectors/waits/mechanism.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

// Newer kernels have split the channel to the daemon off from the connection.
Holding fuse_daemon(const KernelObject& connection, Lookups& lookups) {
  KernelMemory& memory = connection.memory();
  const KernelObject devices = memory.has("fuse_chan.devices")
                                   ? connection.follow("fuse_conn.chan").member("fuse_chan.devices")
                                   : connection.member("fuse_conn.devices");
  std::vector<opener_record> openers;
  for (const KernelObject& device : memory.list(devices, "fuse_dev.entry")) {
    const std::vector<opener_record> more =
        lookups.openers({device.address(), connection.number("fuse_conn.dev")});
    openers.insert(openers.end(), more.begin(), more.end());
  }
  return held_by(openers);
}

// The connection whose request, or whose turn to make one, is waited for on that queue; or garbage.
std::vector<KernelObject> connections_behind(const KernelObject& head, uint64_t task) {
  KernelMemory& memory = head.memory();
  const bool split = memory.has("fuse_req.chan");
  const KernelObject next =
      head.container("fuse_req.waitq").follow(split ? Id("fuse_req.chan") : Id("fuse_req.fm"));
  std::vector<KernelObject> guesses{split ? head.container("fuse_chan.blocked_waitq").follow("fuse_chan.conn")
                                          : head.container("fuse_conn.blocked_waitq")};
  if (memory.is_ordinary(next.address(), task))
    guesses.insert(guesses.begin(), next.follow(split ? Id("fuse_chan.conn") : Id("fuse_mount.fc")));
  std::erase_if(guesses,
                [&](const KernelObject& guess) { return !memory.is_ordinary(guess.address(), task); });
  return guesses;
}

// Without the module's types, an inode on the stack still names the mount, though not the daemon.
std::optional<Wait> wait_on_inode_in_use(Sleeper& sleeper) {
  for (const KernelObject& inode : sleeper.inodes_on_stack()) {
    if (auto wait = wait_for_fuse_daemon(sleeper, inode.follow("inode.i_sb"))) return wait;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Wait> wait_for_fuse_daemon(Sleeper& sleeper, const KernelObject& super_block) {
  constexpr uint64_t kFuseMagic = 0x65735546;
  if (super_block.number("super_block.s_magic") != kFuseMagic) return std::nullopt;
  const KernelObject connection = super_block.follow("super_block.s_fs_info").follow("fuse_mount.fc");
  const std::string place = mount_point(super_block, sleeper.task());
  Wait wait = peer_wait(super_block, waits::fuse, place);
  wait.phrase = "on the FUSE mount " + place;
  wait.look = [connection](Lookups& lookups) { return fuse_daemon(connection, lookups); };
  return wait;
}

std::optional<Wait> fuse_wait(Sleeper& sleeper) {
  if (!sleeper.is_in({"request_wait_answer", "fuse_simple_request", "__fuse_simple_request", "fuse_get_req"}))
    return std::nullopt;
  KernelMemory& memory = sleeper.memory;
  memory.source().notice_modules();
  if (!memory.has("fuse_conn.mounts")) return wait_on_inode_in_use(sleeper);
  for (const KernelObject& head : sleeper.queue_heads()) {
    for (const KernelObject& connection : connections_behind(head, sleeper.record.task)) {
      const KernelObject mount = connection.follow("fuse_conn.mounts").container("fuse_mount.fc_entry");
      if (memory.is_ordinary(mount.address(), sleeper.record.task) &&
          mount.follow("fuse_mount.fc") == connection)
        return wait_for_fuse_daemon(sleeper, mount.follow("fuse_mount.sb"));
    }
  }
  return std::nullopt;
}

}  // namespace kerntop
