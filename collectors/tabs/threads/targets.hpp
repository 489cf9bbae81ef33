#pragma once

#include "collectors/userspace/thread_probe.hpp"
#include "collectors/userspace/user_space.hpp"

namespace kerntop {

// For each thread of one process, the file, peer or variable that its system call is about, or nothing.
std::vector<std::string> name_targets(std::span<const ThreadState> threads, ThreadProbe& probe,
                                      UserSpace& user);

// Such as unix:/run/app.sock or tcp:10.0.0.7:5432: the peer, or the socket itself if it has none. Empty for
// one that has no address.
std::string socket_name(const user_socket& socket);

}  // namespace kerntop
