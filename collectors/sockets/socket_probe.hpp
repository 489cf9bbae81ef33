#pragma once

#include <mutex>
#include <span>

#include "collectors/loading/bpf_object.hpp"
#include "collectors/sockets/socket.hpp"

struct sockets_bpf;

namespace kerntop {

class Kernel;

// Finds and reads the sockets of all processes, in every network namespace, without a hook. Safe to use from
// any thread.
class SocketProbe {
 public:
  // One pass over all descriptors, which can be spread over any length of time.
  struct Walk {
    Fd iterator;
    socket_cursor cursor{};
    std::vector<socket_handle> found;  // by the latest step
  };

  explicit SocketProbe(Kernel& kernel);
  SocketProbe(const SocketProbe&) = delete;
  SocketProbe& operator=(const SocketProbe&) = delete;
  ~SocketProbe();

  Walk begin_walk();
  // Looks at a few hundred descriptors. Returns whether more are left.
  bool step(Walk& walk, const socket_query& query);
  // A whole walk at once.
  void walk_all(const socket_query& query, const std::function<void(std::span<const socket_handle>)>& visit);

  // Nothing if it has been closed, or is no socket.
  std::optional<Socket> read(const socket_handle& handle);
  // The epoll sets that watch a file of any kind. Nothing if this kernel cannot tell.
  std::optional<std::vector<epoll_watcher>> watchers(const socket_handle& handle);

  // See BpfObject.
  [[nodiscard]] std::string gaps() const;

 private:
  bool run_on(const bpf_program* program, const socket_handle& handle);

  std::unique_ptr<Bpf<sockets_bpf>> bpf_;
  Link link_;
  int64_t jiffy_ns_ = jiffy_ns();
  std::mutex mutex_;
};

// A query for the other ends of sockets, given each one's `first_sent`. It finds a few others too.
socket_query query_for_peers(std::span<const uint32_t> first_sequences);

}  // namespace kerntop
