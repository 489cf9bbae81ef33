#include <fmt/core.h>

#include <filesystem>

#include "collectors/kernel/kernel.hpp"
#include "collectors/sockets/socket_owners.hpp"
#include "collectors/sockets/socket_probe.hpp"
#include "collectors/tabs/connections/tab.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

struct Descriptor {
  socket_handle handle{};
  std::optional<Socket> socket;
  uint64_t peer = 0;  // the process at its other end
};

// The same for a socket, given `own`, as for its peer without.
uint64_t meeting_key(const Socket& socket, bool own) {
  if (socket.kind == Socket::Kind::unix_domain) return own ? socket.peer_id : socket.id;
  return mix(socket.pair_key(), socket.accepted == own ? 1 : 0);
}

bool has_other_end(const Socket& socket) {
  return socket.kind != Socket::Kind::udp &&
         (socket.phase == Socket::Phase::connected || socket.phase == Socket::Phase::connecting);
}

const char* role_of(const Socket& socket) {
  if (socket.phase == Socket::Phase::listening) return "listening";
  if (socket.phase == Socket::Phase::connecting) return "connecting";
  if (socket.phase == Socket::Phase::unconnected) return "bound";
  return socket.accepted ? "accepted" : "connected";
}

// Sockets without a name of their own are folded, and so are the clients of one port.
std::string folded_name(const Socket& socket) {
  if (socket.kind == Socket::Kind::unix_domain && socket.path.empty()) return "unix:[unnamed]";
  return socket.kind == Socket::Kind::tcp && socket.accepted ? tcp_name(socket.local) : socket.name();
}

LabelPtr speaker_label(const Socket& socket) {
  constexpr std::array kSpeakers{"nobody", "self", "peer"};
  if (socket.kind != Socket::Kind::tcp || socket.phase != Socket::Phase::connected) return nullptr;
  return named_label(socket.peer_closed ? "closed" : kSpeakers.at(static_cast<size_t>(socket.spoke_last)));
}

// Such as "pipe" or "eventfd". To read the link asks nothing of the file's own file system, which may hang.
std::string file_kind_or_path(int32_t pid, uint32_t fd) {
  constexpr std::string_view kAnonymous = "anon_inode:";
  std::error_code error;
  std::string name = std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", pid, fd), error);
  if (error || name.starts_with('/')) return error ? "file" : name;
  if (!name.starts_with(kAnonymous)) return name.substr(0, name.find(':'));
  std::erase_if(name, [](char letter) { return letter == '[' || letter == ']'; });
  return name.substr(kAnonymous.size());
}

class ConnectionsCollector : public Collector {
 public:
  explicit ConnectionsCollector(Kernel& kernel)
      : tasks_(kernel.bpf_tasks()),
        owners_(tasks_.table()),
        probe_(kernel.part<SocketProbe>()),
        pid_(kernel.explained_pid()) {}

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    tasks_.sync();
    const std::optional<Task> task = owners_.with_pid(pid_);
    if (!task || !std::exchange(has_started_, true)) return tick_ns;
    std::vector<Descriptor> descriptors = descriptors_of(task->process->key);
    find_peers(descriptors);
    FlatMap<uint32_t> fds;  // by file
    for (const Descriptor& each : descriptors) {
      if (!each.socket) fds[each.handle.file] = each.handle.fd;
    }
    for (const Descriptor& each : descriptors) {
      if (each.socket) add(*task, each, nullptr, into);
      const auto watchers = probe_.watchers(each.handle);
      if (!watchers) into.health().degrade("this kernel does not tell which epoll sets watch a file");
      for (const epoll_watcher& watcher : watchers.value_or(std::vector<epoll_watcher>())) {
        if (const uint32_t* fd = fds.find(watcher.file))
          add(*task, each, named_label(std::to_string(*fd)), into);
      }
    }
    return tick_ns;
  }

 private:
  std::vector<Descriptor> descriptors_of(uint64_t process) {
    std::vector<Descriptor> all;
    FlatMap<bool> files;
    probe_.walk_all({.all_files_of = process}, [&](std::span<const socket_handle> found) {
      for (const socket_handle& handle : found) {
        if (handle.process != process || handle.sign != SIGN_WANTED || !files.insert(handle.file).second)
          continue;
        Descriptor& descriptor = all.emplace_back(Descriptor{handle, probe_.read(handle)});
        if (descriptor.socket && descriptor.socket->kind == Socket::Kind::other) descriptor.socket.reset();
      }
    });
    return all;
  }

  // Until a connection is accepted, it is the listener's.
  void find_peers(std::vector<Descriptor>& descriptors) {
    std::vector<uint32_t> sequences;
    for (const Descriptor& each : descriptors) {
      if (each.socket && has_other_end(*each.socket)) sequences.push_back(each.socket->first_sent);
    }
    if (sequences.empty()) return;
    FlatMap<uint64_t> holders;
    std::vector<std::pair<uint64_t, Socket>> listeners;
    probe_.walk_all(query_for_peers(sequences), [&](std::span<const socket_handle> found) {
      for (const socket_handle& handle : found) {
        const std::optional<Socket> socket = probe_.read(handle);
        if (socket && has_other_end(*socket)) holders[meeting_key(*socket, false)] = handle.process;
        if (socket && socket->queue.length > 0) listeners.emplace_back(handle.process, *socket);
      }
    });
    for (Descriptor& each : descriptors) {
      if (!each.socket || !has_other_end(*each.socket)) continue;
      const Socket& socket = *each.socket;
      if (const uint64_t* holder = holders.find(meeting_key(socket, true))) {
        each.peer = *holder;
        continue;
      }
      const auto listener =
          std::ranges::find_if(listeners, [&](const auto& one) { return one.second.serves(socket); });
      if (listener != listeners.end()) each.peer = listener->first;
    }
  }

  void add(const Task& task, const Descriptor& descriptor, const LabelPtr& epoll, SnapshotBuilder& into) {
    if (!descriptor.socket) {
      into.add(task,
               {{"epoll", epoll},
                {"role", named_label("file")},
                {"target", named_label(file_kind_or_path(pid_, descriptor.handle.fd))}},
               {{"descriptors", 1}});
      return;
    }
    const Socket& socket = *descriptor.socket;
    const std::optional<Task> peer = descriptor.peer != 0 ? owners_.any(descriptor.peer) : std::nullopt;
    const LabelPtr speaker = speaker_label(socket);
    const Value silence_ns = speaker                                     ? socket.silence_ns
                             : socket.phase == Socket::Phase::connecting ? socket.obstacle_ns
                                                                         : kUnknown;
    into.add(task,
             {{"epoll", epoll},
              {"role", named_label(role_of(socket))},
              {"target", named_label(folded_name(socket))},
              {"peer", peer ? peer->process : nullptr},
              {"speaker", speaker}},
             {{"descriptors", 1},
              {"least_silence_ns", silence_ns},
              {"silence_ns", silence_ns},
              {"unread_bytes", socket.unread_bytes},
              {"queued_bytes", socket.queued_bytes},
              {"backlog", socket.queue.length}});
  }

  BpfTasks& tasks_;
  SocketOwners owners_;
  SocketProbe& probe_;
  int32_t pid_;
  bool has_started_ = false;  // what the first call adds is thrown away
};

}  // namespace

std::unique_ptr<Collector> make_connections_collector(Kernel& kernel) {
  return std::make_unique<ConnectionsCollector>(kernel);
}

}  // namespace kerntop
