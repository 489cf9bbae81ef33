// Requests to an NFS server.
#include <linux/magic.h>
#include <netinet/in.h>

#include "base/text.hpp"
#include "collectors/sockets/socket_names.hpp"
#include "collectors/waits/mechanism.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

bool is_nfs(const KernelObject& super_block) {
  return super_block.number("super_block.s_magic") == NFS_SUPER_MAGIC;
}

// Such as 10.0.0.2:2049. Without the module's types, it is the host that the mount names.
std::string server_of(const KernelObject& super_block) {
  constexpr uint16_t kUsualPort = 2049;
  const std::string address = super_block.follow("super_block.s_fs_info")
                                  .follow("nfs_server.nfs_client")
                                  .member("nfs_client.cl_addr")
                                  .bytes(sizeof(sockaddr_in6));
  if (address.empty()) {
    const std::string source = mount_source(super_block);
    return source.substr(0, source.find(":/"));
  }
  const auto six = load<sockaddr_in6>(address.data());
  const std::string_view host =
      six.sin6_family == AF_INET6
          ? std::string_view(address).substr(offsetof(sockaddr_in6, sin6_addr), sizeof(in6_addr))
          : std::string_view(address).substr(offsetof(sockaddr_in, sin_addr), sizeof(in_addr));
  return SocketAddress::of(host, six.sin6_port != 0 ? ntohs(six.sin6_port) : kUsualPort).text();
}

// The RPC task that a thread waits for has the client of one mount.
KernelObject rpc_client_of(Sleeper& sleeper) {
  if (!sleeper.is_in({"rpc_wait_bit_killable"})) return sleeper.memory.at(0);
  const KernelObject bits =
      sleeper.queue_entry().container("wait_bit_queue_entry.wq_entry").follow("wait_bit_queue_entry.key");
  return bits.container("rpc_task.tk_runstate").follow("rpc_task.tk_client");
}

// The NFS mounts whose inodes, names or state are on a thread's stack, innermost first.
std::vector<KernelObject> mounts_on_stack(Sleeper& sleeper) {
  std::vector<KernelObject> mounts;
  const auto consider = [&](const KernelObject& super_block) {
    if (sleeper.memory.is_ordinary(super_block.address(), sleeper.record.task) && is_nfs(super_block) &&
        std::ranges::find(mounts, super_block) == mounts.end())
      mounts.push_back(super_block);
  };
  for (const uint64_t word : sleeper.stack_words()) {
    if (!sleeper.memory.is_ordinary(word, sleeper.record.task)) continue;
    for (const Id member : {Id("inode.i_sb"), Id("dentry.d_sb"), Id("nfs_server.super")})
      consider(sleeper.memory.at(word).follow(member));
  }
  consider(sleeper.file_argument(0).follow("file.f_inode").follow("inode.i_sb"));
  return mounts;
}

}  // namespace

std::optional<Wait> wait_for_nfs_server(Sleeper& sleeper, const KernelObject& super_block) {
  if (!is_nfs(super_block)) return std::nullopt;
  sleeper.memory.source().notice_modules();
  const std::string place = mount_point(super_block, sleeper.task());
  const std::string server = server_of(super_block);
  Holding holding{.certain = true, .culprit = {Culprit::Kind::network, server}};
  // Neither command asks anything of the mount.
  holding.identity = {&waits::nfs, place, fmt::format("on the NFS mount {} for its server {}", place, server),
                      fmt::format("grep ' nfs' /proc/{0}/mounts; cat /proc/{0}/stack", kWaiterInCommand)};
  Wait wait = named_wait(super_block, waits::nfs, place);
  wait.look = [holding](Lookups& /*lookups*/) { return holding; };
  return wait;
}

std::optional<Wait> nfs_wait(Sleeper& sleeper) {
  if (!sleeper.is_in({"nfs_", "nfs3_", "nfs4_", "_nfs4_"})) return std::nullopt;
  sleeper.memory.source().notice_modules();
  const std::vector<KernelObject> mounts = mounts_on_stack(sleeper);
  if (mounts.empty()) return std::nullopt;
  // A hole in the stack may hold what an earlier call left there, of another mount.
  const KernelObject client = rpc_client_of(sleeper);
  const auto proved = std::ranges::find_if(mounts, [&](const KernelObject& mount) {
    return client && mount.follow("super_block.s_fs_info").follow("nfs_server.client") == client;
  });
  std::optional<Wait> wait = wait_for_nfs_server(sleeper, proved != mounts.end() ? *proved : mounts[0]);
  if (!wait || proved != mounts.end() || mounts.size() == 1) return wait;
  wait->object = mix(wait->object, 1);
  wait->look = [look = wait->look](Lookups& lookups) {
    Holding guess = look(lookups);
    guess.certain = false;
    return guess;
  };
  return wait;
}

}  // namespace kerntop
