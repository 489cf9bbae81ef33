#pragma once

#include "collectors/waits/kernel_memory.hpp"

// Sorts through many descriptors, with one read for each member of all of them.
namespace kerntop {

struct OpenSocket {
  // Why its process may be waiting on it, the likeliest first.
  enum class Sign : uint8_t { has_unsent_bytes, has_asked, is_unix_client, none };

  uint64_t process = 0;  // the address of its first thread
  uint64_t file = 0;
  uint64_t sock = 0;
  Sign sign = Sign::none;
};

// The sockets among a process's first few thousand descriptors.
std::vector<OpenSocket> sockets_of_process(const KernelObject& first_thread);
// Fills in `sock`, and drops the files that are no sockets, or no longer.
void keep_sockets(KernelMemory& memory, std::vector<OpenSocket>& files);
// Fills in `sign`, and drops those that have none.
void keep_those_with_signs(KernelMemory& memory, std::vector<OpenSocket>& sockets);

// The thread of that process that is on a socket's wait queue, itself or through poll, epoll or io_uring. If
// the socket is in an epoll set or a ring for which no thread waits just now, that is `likeliest`. Otherwise
// null.
KernelObject thread_waiting_on(const KernelObject& sock, const KernelObject& process,
                               const KernelObject& likeliest);

}  // namespace kerntop
