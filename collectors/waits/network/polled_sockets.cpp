// The sockets that event loops wait on. A machine-wide sweep names the few that have a sign of trouble, so an
// epoll set costs nothing for the idle connections in it.
#include <netinet/tcp.h>

#include "collectors/tasks/task_table.hpp"
#include "collectors/waits/network/open_sockets.hpp"
#include "collectors/waits/network/socket_waits.hpp"
#include "collectors/waits/network/tcp_state.hpp"
#include "collectors/waits/polled_waits.hpp"

namespace kerntop {
namespace {

// These bound the cost of a tick. Each socket that is looked at takes some tens of reads.
constexpr size_t kMostSwept = 16384;
constexpr size_t kMostOfProcess = 32;
constexpr size_t kMostOfTick = 256;
constexpr size_t kMostHolderProcesses = 64;
constexpr size_t kMostOfHolders = 8192;

bool is_accepted(const KernelObject& sock) {
  if (sock.number("sock_common.skc_family") == AF_UNIX)
    return is_unix_server(sock) && sock.number("sock_common.skc_state") == TCP_ESTABLISHED;
  const TcpState tcp(tcp_sock_in(sock));
  return tcp.is_connected && !tcp.is_client;
}

class PolledSockets : public PolledWaits {
 public:
  PolledSockets(KernelMemory& memory, TaskTable& table) : memory_(memory), table_(table) {}

  void begin_tick(int64_t tick_ns) override {
    // Only what was met at the last tick may be the same wait now.
    std::erase_if(known_, [&](const auto& entry) { return entry.second.met_ns != tick_ns_; });
    tick_ns_ = tick_ns;
    looks_left_ = kMostOfTick;
    holders_.clear();
    holders_sockets_ = 0;
    swept_ = memory_.source().suspect_sockets();
    swept_.resize(std::min(swept_.size(), kMostSwept));
  }

  std::vector<PolledWait*> of_watched_processes() override {
    FlatMap<uint64_t> watched;  // by pid: the first thread, or 0
    std::vector<OpenSocket> sockets;
    for (const WaitSource::SuspectSocket& each : swept_) {
      const auto [process, is_new] = watched.insert(static_cast<uint64_t>(each.global_pid));
      const auto info = is_new ? table_.by_tid(each.global_pid, INT64_MAX) : std::nullopt;
      if (info && info->watched) *process = first_thread_of(each);
      if (*process != 0) sockets.push_back({*process, each.file});
    }
    keep_sockets(memory_, sockets);
    keep_those_with_signs(memory_, sockets);
    std::erase_if(sockets,
                  [](const OpenSocket& each) { return each.sign == OpenSocket::Sign::is_unix_client; });
    // Half is left for the processes that others wait for.
    return waits_on(std::move(sockets), kMostOfTick / 2);
  }

  std::vector<PolledWait*> of_holder(const KernelObject& task) override {
    const KernelObject process = task.follow("task_struct.group_leader");
    if (holders_.size() >= kMostHolderProcesses || holders_sockets_ >= kMostOfHolders ||
        !holders_.insert(process.address()).second)
      return {};
    const auto pid = static_cast<int32_t>(process.number("task_struct.tgid"));
    std::vector<OpenSocket> sockets;
    for (const WaitSource::SuspectSocket& each : swept_) {
      if (each.global_pid == pid) sockets.push_back({process.address(), each.file});
    }
    keep_sockets(memory_, sockets);
    const std::vector<OpenSocket> first = sockets_of_process(process);
    sockets.insert(sockets.end(), first.begin(), first.end());
    holders_sockets_ += sockets.size();
    keep_those_with_signs(memory_, sockets);
    return waits_on(std::move(sockets), 0);
  }

  PolledWait* for_client_of(const KernelObject& task) override {
    // A process that serves one client has few others.
    constexpr size_t kMostSockets = 16;
    std::vector<OpenSocket> sockets = sockets_of_process(task.follow("task_struct.group_leader"));
    if (sockets.size() > kMostSockets) return nullptr;
    std::erase_if(sockets, [&](const OpenSocket& each) { return !is_accepted(memory_.at(each.sock)); });
    const auto is_same = [&](const OpenSocket& each) { return each.sock == sockets[0].sock; };
    if (sockets.empty() || !std::ranges::all_of(sockets, is_same)) return nullptr;
    Known* known = meet(sockets[0], SocketUse::awaits_client);
    if (known == nullptr) return nullptr;
    known->polled.task = task.address();
    return &known->polled;
  }

 private:
  struct Known {
    PolledWait polled;
    int64_t met_ns = 0;
    int64_t waited_on_ns = 0;
  };

  // 0 if the process has gone since it was swept.
  uint64_t first_thread_of(const WaitSource::SuspectSocket& socket) {
    const KernelObject task = memory_.at(socket.task);
    return static_cast<int32_t>(task.number("task_struct.tgid")) == socket.global_pid
               ? task.follow("task_struct.group_leader").address()
               : 0;
  }

  // Null if it has been met at this tick already, or nobody can owe anything on it.
  Known* meet(const OpenSocket& socket, SocketUse use) {
    const KernelObject sock = memory_.at(socket.sock);
    const uint64_t key =
        mix(mix(mix(socket.process, socket.sock), inode_of_sock(sock)), static_cast<uint64_t>(use));
    auto entry = known_.find(key);
    if (entry == known_.end()) {
      std::optional<Wait> wait = wait_on_socket(sock, use);
      if (!wait) return nullptr;
      entry = known_.emplace(key, Known{{std::move(*wait), socket.process, tick_ns_}}).first;
    }
    return std::exchange(entry->second.met_ns, tick_ns_) != tick_ns_ ? &entry->second : nullptr;
  }

  bool is_waited_on(const OpenSocket& socket, Known& known) {
    // Between two calls, a thread that uses poll or select is on no queue.
    constexpr int64_t kLongestBreakNs = 2 * kSecond;
    const KernelObject task =
        thread_waiting_on(memory_.at(socket.sock), memory_.at(socket.process), memory_.at(known.polled.task));
    if (task) {
      known.polled.task = task.address();
      known.waited_on_ns = tick_ns_;
    }
    return known.waited_on_ns != 0 && tick_ns_ - known.waited_on_ns < kLongestBreakNs;
  }

  std::vector<PolledWait*> waits_on(std::vector<OpenSocket> sockets, size_t looks_to_leave) {
    std::ranges::stable_sort(sockets, {}, &OpenSocket::sign);
    std::vector<PolledWait*> found;
    FlatMap<size_t> counts;
    for (const OpenSocket& socket : sockets) {
      if (looks_left_ <= looks_to_leave) break;
      if (counts[socket.process] >= kMostOfProcess) continue;
      Known* known = meet(socket, SocketUse::watches);
      if (known == nullptr) continue;
      ++counts[socket.process];
      --looks_left_;
      if (is_waited_on(socket, *known)) found.push_back(&known->polled);
    }
    return found;
  }

  KernelMemory& memory_;
  TaskTable& table_;
  int64_t tick_ns_ = 0;
  size_t looks_left_ = 0;
  size_t holders_sockets_ = 0;
  std::vector<WaitSource::SuspectSocket> swept_;
  FlatMap<bool> holders_;  // the processes that have had a closer look at this tick
  std::unordered_map<uint64_t, Known> known_;
};

}  // namespace

std::unique_ptr<PolledWaits> PolledWaits::of_sockets(KernelMemory& memory, TaskTable& table) {
  return std::make_unique<PolledSockets>(memory, table);
}

}  // namespace kerntop
