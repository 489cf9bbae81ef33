#include "collectors/sockets/socket_probe.hpp"

#include <bpf/bpf.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "bpf/sockets.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

SocketProbe::SocketProbe(Kernel& kernel) {
  BpfTasks& tasks = kernel.bpf_tasks();
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<sockets_bpf>>(tasks.btf());
  tasks.launch(*bpf_);
  link_.reset(bpf_program__attach_iter((*bpf_)->progs.find_sockets, nullptr));
  if (!link_) fail("cannot attach the BPF iterator that finds sockets: {}", error_text(errno));
}

SocketProbe::~SocketProbe() = default;

std::string SocketProbe::gaps() const { return bpf_->gaps(); }

SocketProbe::Walk SocketProbe::begin_walk() {
  Walk walk{Fd(bpf_iter_create(bpf_link__fd(link_.get())))};
  if (!walk.iterator) fail("cannot list sockets: {}", error_text(errno));
  return walk;
}

bool SocketProbe::step(Walk& walk, const socket_query& query) {
  // It keeps a step short where there are many threads, or many processes with few descriptors.
  constexpr uint32_t kTasksAtOnce = 128;
  const std::lock_guard lock(mutex_);
  auto& shared = *(*bpf_)->bss;
  shared.query = query;
  shared.cursor = walk.cursor;
  shared.tasks_left = kTasksAtOnce;
  shared.found_count = 0;
  char nothing = 0;
  const bool has_more = ::read(walk.iterator.get(), &nothing, 1) != 0;
  if (has_more && errno != EAGAIN && errno != EINTR) fail("cannot list sockets: {}", error_text(errno));
  walk.cursor = shared.cursor;
  walk.found.assign(shared.found, shared.found + shared.found_count);
  return has_more;
}

void SocketProbe::walk_all(const socket_query& query,
                           const std::function<void(std::span<const socket_handle>)>& visit) {
  Walk walk = begin_walk();
  for (bool has_more = true; has_more;) {
    has_more = step(walk, query);
    visit(walk.found);
  }
}

bool SocketProbe::run_on(const bpf_program* program, const socket_handle& handle) {
  (*bpf_)->bss->subject = handle;
  return run_program(program) != 0;
}

std::optional<Socket> SocketProbe::read(const socket_handle& handle) {
  const std::lock_guard lock(mutex_);
  constexpr int kMostReadings = 8;
  const auto& shared = *(*bpf_)->bss;
  for (int reading = 0; reading == 0 || (reading < kMostReadings && Socket::is_torn(shared.record));
       ++reading) {
    if (handle.socket == 0 || !run_on((*bpf_)->progs.read_socket, handle)) return std::nullopt;
  }
  Socket socket = Socket::decode(shared.record, monotonic_ns(), jiffy_ns_);
  socket.inode = handle.inode;
  if (socket.kind == Socket::Kind::unix_domain) {
    socket.path.assign(shared.path.bytes, shared.path.length);
    socket.accepted = shared.path.is_own != 0 && socket.phase == Socket::Phase::connected;
  }
  return socket;
}

std::optional<std::vector<epoll_watcher>> SocketProbe::watchers(const socket_handle& handle) {
  const std::lock_guard lock(mutex_);
  if (!run_on((*bpf_)->progs.read_watchers, handle)) return std::nullopt;
  const auto& shared = *(*bpf_)->bss;
  return std::vector(shared.watchers, shared.watchers + shared.watcher_count);
}

socket_query query_for_peers(std::span<const uint32_t> first_sequences) {
  socket_query query{.seeks_peers = 1};
  for (const uint32_t sequence : first_sequences)
    query.sought[sequence % SOUGHT_SEQUENCES / 8] |= 1U << (sequence % 8);
  return query;
}

}  // namespace kerntop
