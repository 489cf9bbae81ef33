#include "collectors/waits/network/open_sockets.hpp"

#include <netinet/in.h>
#include <sys/epoll.h>

#include "base/bytes.hpp"
#include "collectors/waits/network/tcp_state.hpp"

namespace kerntop {
namespace {

std::vector<uint64_t> each_of(const std::vector<OpenSocket>& sockets, uint64_t OpenSocket::*field) {
  std::vector<uint64_t> addresses(sockets.size());
  std::ranges::transform(sockets, addresses.begin(), [&](const OpenSocket& each) { return each.*field; });
  return addresses;
}

void drop_without_sock(std::vector<OpenSocket>& sockets) {
  std::erase_if(sockets, [](const OpenSocket& each) { return each.sock == 0; });
}

void note_tcp_signs(KernelMemory& memory, std::vector<OpenSocket>& clients) {
  const auto of_each = [&, socks = each_of(clients, &OpenSocket::sock)](Id name) {
    return memory.numbers(socks, name);
  };
  const std::vector<uint64_t> acknowledged = of_each("tcp_sock.snd_una");
  const std::vector<uint64_t> written = of_each("tcp_sock.write_seq");
  const std::vector<uint64_t> spoke = of_each("tcp_sock.lsndtime");
  const std::vector<uint64_t> heard = of_each("inet_connection_sock.icsk_ack.lrcvtime");
  const std::vector<uint64_t> last_segment = of_each("tcp_sock.snd_wl1");
  const std::vector<uint64_t> received = of_each("tcp_sock.rcv_nxt");
  for (size_t index = 0; index < clients.size(); ++index) {
    const auto lead = static_cast<int32_t>(spoke[index] - heard[index]);
    if (lead > 0 || (lead == 0 && last_segment[index] == received[index]))
      clients[index].sign = OpenSocket::Sign::has_asked;
    if (acknowledged[index] != written[index]) clients[index].sign = OpenSocket::Sign::has_unsent_bytes;
  }
}

void note_unix_signs(KernelMemory& memory, std::vector<OpenSocket>& sockets) {
  const std::vector<uint64_t> socks = each_of(sockets, &OpenSocket::sock);
  const std::vector<uint64_t> names = memory.numbers(socks, "unix_sock.addr");
  const std::vector<uint64_t> charges = memory.numbers(socks, "sock.sk_wmem_alloc");
  for (size_t index = 0; index < sockets.size(); ++index) {
    if (names[index] == 0)
      sockets[index].sign =
          charges[index] > 1 ? OpenSocket::Sign::has_asked : OpenSocket::Sign::is_unix_client;
  }
}

// The task behind an entry on a wait queue, if it is of the process that has `signal`.
KernelObject task_behind(const KernelObject& entry, const KernelObject& signal) {
  // io_uring keeps a flag in the lowest bit.
  const KernelObject own =
      entry.memory().at(entry.follow("wait_queue_entry.private").address() & ~uint64_t{1});
  const auto is_ours = [&](const KernelObject& task) {
    return task.memory().is_ordinary(task.address(), signal.address()) &&
           task.follow("task_struct.signal") == signal;
  };
  for (const KernelObject& task :
       {own, own.follow("poll_wqueues.polling_task"), own.follow("io_kiocb.task")}) {
    if (is_ours(task)) return task;
  }
  const KernelObject context = own.follow("io_kiocb.tctx");
  const bool is_readable = entry.memory().is_ordinary(context.address(), signal.address());
  return is_readable && is_ours(context.follow("io_uring_task.task")) ? context.follow("io_uring_task.task")
                                                                      : entry.memory().at(0);
}

// The first few entries of a wait queue. It changes all the time, so its links are not held to agree.
std::vector<KernelObject> first_entries(const KernelObject& wait_queue_head) {
  constexpr size_t kMostEntries = 4;
  const KernelObject head = wait_queue_head.member("wait_queue_head.head");
  std::vector<KernelObject> entries;
  for (KernelObject node = head.pointer(); node && node != head && entries.size() < kMostEntries;
       node = node.pointer())
    entries.push_back(node.container("wait_queue_entry.entry"));
  return entries;
}

KernelObject thread_in_epoll(const KernelObject& item, const KernelObject& signal,
                             const KernelObject& likeliest) {
  KernelMemory& memory = item.memory();
  // A one-shot item that has fired asks for nothing.
  if ((item.member("epitem.event").number("epoll_event.events") & (EPOLLIN | EPOLLOUT)) == 0)
    return memory.at(0);
  for (const KernelObject& entry : first_entries(item.follow("epitem.ep").member("eventpoll.wq"))) {
    if (const KernelObject task = task_behind(entry, signal)) return task;
  }
  return likeliest;
}

}  // namespace

std::vector<OpenSocket> sockets_of_process(const KernelObject& first_thread) {
  const KernelObject table = first_thread.follow("task_struct.files").follow("files_struct.fdt");
  const uint64_t count = std::min<uint64_t>(table.number("fdtable.max_fds"), PEEK_WORDS);
  const std::string slots = table.follow("fdtable.fd").bytes(count * sizeof(uint64_t));
  std::vector<OpenSocket> files;
  for (size_t at = 0; at + sizeof(uint64_t) <= slots.size(); at += sizeof(uint64_t)) {
    if (const auto file = load<uint64_t>(&slots[at]); is_kernel_address(file))
      files.push_back({first_thread.address(), file});
  }
  keep_sockets(first_thread.memory(), files);
  return files;
}

void keep_sockets(KernelMemory& memory, std::vector<OpenSocket>& files) {
  // For a while, `sock` holds the private data, which is a struct socket if it points back to its file.
  const std::vector<uint64_t> data = memory.numbers(each_of(files, &OpenSocket::file), "file.private_data");
  for (size_t index = 0; index < files.size(); ++index)
    files[index].sock = memory.is_ordinary(data[index], files[index].process) ? data[index] : 0;
  drop_without_sock(files);
  const std::vector<uint64_t> sockets = each_of(files, &OpenSocket::sock);
  const std::vector<uint64_t> owners = memory.numbers(sockets, "socket.file");
  const std::vector<uint64_t> socks = memory.numbers(sockets, "socket.sk");
  for (size_t index = 0; index < files.size(); ++index) {
    const bool is_socket =
        owners[index] == files[index].file && memory.is_ordinary(socks[index], files[index].process);
    files[index].sock = is_socket ? socks[index] : 0;
  }
  drop_without_sock(files);
}

void keep_those_with_signs(KernelMemory& memory, std::vector<OpenSocket>& sockets) {
  const auto of_each = [&, socks = each_of(sockets, &OpenSocket::sock)](Id name) {
    return memory.numbers(socks, name);
  };
  const std::vector<uint64_t> families = of_each("sock_common.skc_family");
  const std::vector<uint64_t> ports = of_each("sock_common.skc_dport");
  const std::vector<uint64_t> protocols = of_each("sock.sk_protocol");
  const std::vector<uint64_t> backlogs = of_each("sock.sk_max_ack_backlog");
  std::vector<OpenSocket> unix_sockets;
  std::vector<OpenSocket> tcp_clients;
  std::vector<OpenSocket> others;
  for (size_t index = 0; index < sockets.size(); ++index) {
    const OpenSocket& socket = sockets[index];
    const bool is_internet = families[index] == AF_INET || families[index] == AF_INET6;
    const bool is_client = is_internet && ports[index] != 0 && backlogs[index] == 0;
    const bool is_query =
        is_client && protocols[index] == IPPROTO_UDP && ports[index] == htons(kNameServerPort);
    if (families[index] == AF_UNIX) {
      unix_sockets.push_back(socket);
    } else if (is_client && protocols[index] == IPPROTO_TCP) {
      tcp_clients.push_back(socket);
    } else if (is_query || (is_internet && protocols[index] == kMultipathTcp)) {
      // These are few enough for a whole look at each.
      others.push_back({socket.process, socket.file, socket.sock, OpenSocket::Sign::has_asked});
    }
  }
  note_tcp_signs(memory, tcp_clients);
  note_unix_signs(memory, unix_sockets);
  sockets = std::move(tcp_clients);
  sockets.insert(sockets.end(), others.begin(), others.end());
  sockets.insert(sockets.end(), unix_sockets.begin(), unix_sockets.end());
  std::erase_if(sockets, [](const OpenSocket& each) { return each.sign == OpenSocket::Sign::none; });
}

KernelObject thread_waiting_on(const KernelObject& sock, const KernelObject& process,
                               const KernelObject& likeliest) {
  const KernelObject head = sock.follow("sock.sk_socket").member("socket.wq").member("socket_wq.wait");
  const KernelObject signal = process.follow("task_struct.signal");
  for (const KernelObject& entry : first_entries(head)) {
    const KernelObject hook = entry.container("eppoll_entry.wait");
    const bool is_epoll =
        hook.follow("eppoll_entry.whead") == head && !entry.follow("wait_queue_entry.private");
    const KernelObject task = is_epoll ? thread_in_epoll(hook.follow("eppoll_entry.base"), signal, likeliest)
                                       : task_behind(entry, signal);
    if (task) return task;
    // The first kernels with io_uring point at a part of the request.
    if (entry.follow("wait_queue_entry.private").follow("io_poll_iocb.head") == head) return likeliest;
  }
  return sock.memory().at(0);
}

}  // namespace kerntop
