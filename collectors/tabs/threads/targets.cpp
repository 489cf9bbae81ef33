#include "collectors/tabs/threads/targets.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "collectors/sockets/socket_names.hpp"
#include "collectors/tabs/threads/calls.hpp"
#include "collectors/userspace/process/proc_files.hpp"

namespace kerntop {
namespace {

// The descriptors that each thread's call is about. Of a long poll list, they are the first few.
std::vector<std::vector<int>> descriptors_of(std::span<const ThreadState> threads, UserSpace& user) {
  std::vector<std::vector<int>> descriptors(threads.size());
  std::vector<UserSpace::Place> lists;
  std::vector<size_t> pollers;
  for (size_t index = 0; index < threads.size(); ++index) {
    const ThreadState& thread = threads[index];
    const std::array<uint64_t, 3> arguments = thread.call.value_or(SystemCall()).arguments;
    if (subject_of(thread) == Subject::descriptor) descriptors[index] = {static_cast<int>(arguments[0])};
    if (subject_of(thread) != Subject::poll_list || arguments[1] == 0) continue;
    lists.push_back({thread.task.thread, arguments[0]});
    pollers.push_back(index);
  }
  const auto entries = user.words(lists);
  for (size_t index = 0; index < pollers.size(); ++index) {
    const std::optional<UserSpace::Words>& words = entries[index];
    const uint64_t count = threads[pollers[index]].call.value_or(SystemCall()).arguments[1];
    // A struct pollfd is two words, and a negative descriptor is left out of the wait.
    for (size_t entry = 0; words && entry < std::min<uint64_t>(count, words->size() / 2); ++entry) {
      if (const auto fd = static_cast<int>(words->at(2 * entry)); fd >= 0)
        descriptors[pollers[index]].push_back(fd);
    }
  }
  return descriptors;
}

// To read the link asks nothing of the file's own file system, which may hang.
std::map<int, std::string> name_descriptors(const std::vector<std::vector<int>>& descriptors,
                                            std::span<const ThreadState> threads, ThreadProbe& probe) {
  std::map<int, std::string> names;
  std::vector<int> sockets;
  for (size_t index = 0; index < threads.size(); ++index) {
    for (const int fd : descriptors[index]) {
      if (names.contains(fd)) continue;
      std::error_code error;
      const std::string path = proc_path(threads[index].task.thread->tid, fmt::format("fd/{}", fd));
      const std::string link = std::filesystem::read_symlink(path, error);
      names[fd] = error ? fmt::format("descriptor {}", fd) : link;
      if (error || link.starts_with("socket:")) sockets.push_back(fd);
    }
  }
  if (sockets.empty()) return names;
  for (const auto& [fd, socket] : probe.sockets(threads[0].task.process->key, sockets)) {
    std::string& known = names[fd];
    if (std::string name = socket_name(socket); !name.empty()) {
      known = std::move(name);
    } else if (socket.family == AF_UNIX && known.starts_with("socket:")) {
      known.replace(0, known.find(':'), "unix");
    }
  }
  return names;
}

}  // namespace

std::string socket_name(const user_socket& socket) {
  if (socket.family == AF_UNIX) {
    const std::string_view path(socket.path, std::min<size_t>(socket.path_bytes, sizeof socket.path));
    return path.empty() ? "" : unix_name(path, 0);
  }
  const bool tcp = socket.protocol == IPPROTO_TCP || socket.protocol == IPPROTO_MPTCP;
  if ((socket.family != AF_INET && socket.family != AF_INET6) || (!tcp && socket.protocol != IPPROTO_UDP))
    return {};
  const bool connected = socket.peer_port != 0;
  const std::string_view host(reinterpret_cast<const char*>(connected ? socket.peer : socket.local),
                              socket.family == AF_INET ? sizeof(in_addr) : sizeof(in6_addr));
  const auto address = SocketAddress::of(host, connected ? ntohs(socket.peer_port) : socket.local_port);
  return tcp ? tcp_name(address) : udp_name(address);
}

std::vector<std::string> name_targets(std::span<const ThreadState> threads, ThreadProbe& probe,
                                      UserSpace& user) {
  const std::vector<std::vector<int>> descriptors = descriptors_of(threads, user);
  const std::map<int, std::string> files = name_descriptors(descriptors, threads, probe);
  std::vector<std::string> targets(threads.size());
  std::vector<UserSpace::Place> futexes;
  std::vector<size_t> futex_waiters;
  for (size_t index = 0; index < threads.size(); ++index) {
    const ThreadState& thread = threads[index];
    const std::array<uint64_t, 3> arguments = thread.call.value_or(SystemCall()).arguments;
    std::vector<std::string> names;
    for (const int fd : descriptors[index]) names.push_back(files.at(fd));
    targets[index] = join(names, ", ");
    if (subject_of(thread) == Subject::poll_list && !names.empty() &&
        arguments[1] > UserSpace::Words().size() / 2)
      targets[index] += fmt::format(" (of {} descriptors)", arguments[1]);
    if (subject_of(thread) != Subject::futex) continue;
    futexes.push_back({thread.task.thread, arguments[0]});
    futex_waiters.push_back(index);
  }
  const std::vector<std::string> variables = user.variables(futexes);
  for (size_t index = 0; index < futex_waiters.size(); ++index)
    targets[futex_waiters[index]] = variables[index];
  return targets;
}

}  // namespace kerntop
