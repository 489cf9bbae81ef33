#pragma once

#include "collectors/sockets/socket_names.hpp"
#include "collectors/waits/mechanism.hpp"

// The waits on each kind of socket, whether a thread blocks on it or an event loop watches it.
namespace kerntop {

// What a thread wants of a socket.
enum class SocketUse : uint8_t {
  reads,
  writes,
  watches,        // among other things, so that it may want nothing of it
  awaits_client,  // it is a server's, which can do nothing until its client speaks
};

// Nothing for a socket of a kind, or in a state, in which nobody can owe anything.
std::optional<Wait> wait_on_socket(const KernelObject& sock, SocketUse use);
Wait wait_on_tcp_socket(const KernelObject& tcp_sock, uint64_t inode, SocketUse use);
Wait wait_on_unix_socket(const KernelObject& sock, const KernelObject& peer, SocketUse use);
std::optional<Wait> wait_on_name_server(const KernelObject& sock, SocketUse use);

// A resolver gives up sooner, so a longer wait is that of a thread that reads whatever comes.
constexpr int64_t kLongestNameQueryNs = 30 * kSecond;
Holding silent_name_server(const SocketAddress& server, const std::string& confirm);

bool is_udp(const KernelObject& sock);
// The sock of a file that is a socket, or null.
KernelObject sock_of_file(const KernelObject& file);
uint64_t inode_of_sock(const KernelObject& sock);
// Whether a unix socket was accepted, and so has its listener's name.
bool is_unix_server(const KernelObject& sock);
// A wait on a socket, which only its look can name.
Wait socket_wait_on(const KernelObject& sock, uint64_t inode, SocketUse use);

// A command that runs `ss` in the network namespace of the waiter, or of its holder.
std::string ss_beside_waiter(const std::string& arguments);
std::string ss_beside_holder(const std::string& arguments);

}  // namespace kerntop
