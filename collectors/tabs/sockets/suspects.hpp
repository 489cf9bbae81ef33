#pragma once

#include <functional>
#include <span>

#include "base/flat_map.hpp"
#include "collectors/tabs/sockets/listener_watch.hpp"
#include "collectors/tabs/sockets/setbacks.hpp"

namespace kerntop {

// The listeners, and the connections that have shown a sign of trouble. It reads sockets only through the
// functions that it is given.
class Suspects {
 public:
  struct Source {
    std::function<std::optional<Socket>(const socket_handle&)> read;
    // As SocketSweep::seek().
    std::function<std::optional<std::vector<socket_handle>>(std::span<const uint32_t>)> seek;
    // Whether the filter admits the process with that key.
    std::function<bool(uint64_t)> is_watched;
  };

  explicit Suspects(Source source) : source_(std::move(source)) {}

  // Takes in what a sweep has found.
  void admit(std::span<const socket_handle> found, int64_t now_ns);
  // Looks at the few whose losses are being timed. Returns whether there are any.
  bool look_closely(int64_t now_ns);
  // Looks at all, or where there are very many, at those that have waited longest for it.
  void look(int64_t now_ns);
  // Finds the other ends of those in trouble.
  void find_peers(int64_t now_ns);

  std::vector<Trouble> troubles(int64_t now_ns);
  // Roughly, and 0 for a process that has few.
  [[nodiscard]] Value sockets_of(uint64_t process) const;

 private:
  struct Listener {
    socket_handle handle{};
    int64_t confirmed_ns = 0;  // when a sweep last found it with that process
    ListenerWatch watch;
  };
  struct Connection {
    socket_handle handle{};
    int64_t confirmed_ns = 0;
    ConnectionWatch watch;
    bool was_sought = false;
    socket_handle peer_handle{};
    std::optional<HeldSocket> peer;
  };
  struct Count {
    Value sockets = 0;
    int64_t time_ns = 0;
  };

  template <typename Suspect>
  void confirm(Suspect& suspect, const socket_handle& handle, int64_t now_ns);
  void admit_listener(const socket_handle& handle, int64_t now_ns);
  void admit_connection(const socket_handle& handle, int64_t now_ns);
  void look_at(uint64_t inode, int64_t now_ns);
  void look_at_peer(Connection& connection, int64_t now_ns);

  Source source_;
  // By inode.
  FlatMap<Listener> listeners_;
  FlatMap<Connection> connections_;
  std::vector<uint64_t> closely_watched_;
  FlatMap<Count> counts_;  // by process
  Setbacks setbacks_;
};

}  // namespace kerntop
