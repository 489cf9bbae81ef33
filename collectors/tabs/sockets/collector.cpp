#include "base/thread.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/sockets/socket_owners.hpp"
#include "collectors/sockets/socket_sweep.hpp"
#include "collectors/tabs/sockets/facts.hpp"
#include "collectors/tabs/sockets/suspects.hpp"
#include "collectors/tabs/sockets/tab.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// This file takes no lock of the task's.
bool is_stopped(int32_t pid) {
  const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
  return status.find("\nState:\tT") != std::string::npos || status.find("\nState:\tt") != std::string::npos;
}

std::string name_or_empty(const LabelPtr& label) { return label && is_named(*label) ? label->name : ""; }

class SocketsCollector : public Collector {
 public:
  explicit SocketsCollector(Kernel& kernel)
      : tasks_(kernel.bpf_tasks()),
        owners_(tasks_.table()),
        probe_(kernel.part<SocketProbe>()),
        sweep_(kernel.part<SocketSweep>()),
        suspects_({[this](const socket_handle& handle) { return probe_.read(handle); },
                   [this](std::span<const uint32_t> sequences) { return sweep_.seek(sequences); },
                   [this](uint64_t process) { return owners_.watched(process).has_value(); }}) {}

  // However long the interval is, sockets are looked at about once a second.
  [[nodiscard]] int64_t patience_ns() const override { return looks_closely_ ? kCloseLookNs : kOverdueNs; }

  void poll() override {
    const int64_t now_ns = monotonic_ns();
    if (now_ns - looked_ns_ >= kOverdueNs) return look(now_ns);
    looks_closely_ = suspects_.look_closely(now_ns);
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    // It bounds a frame, however much is wrong.
    constexpr size_t kMostFacts = 256;
    const int64_t now_ns = monotonic_ns();
    look(now_ns);
    const std::vector<Trouble> troubles = suspects_.troubles(now_ns);
    if (!troubles.empty()) tasks_.sync();
    peers_.clear();
    for (const Trouble& trouble : troubles) {
      if (into.peek().size() >= kMostFacts) break;
      add(trouble, into);
      if (const std::optional<Trouble> other = seen_from_client(trouble)) add(*other, into);
    }
    into.health().note = sweep_.caveat();
    if (!gaps_.empty()) into.health().degrade(gaps_);
    return tick_ns;
  }

 private:
  static constexpr int64_t kOverdueNs = 1200 * kMillisecond;

  void look(int64_t now_ns) {
    sweep_.advance();
    const int64_t began_ns = thread_cpu_ns();
    suspects_.admit(sweep_.news(bookmark_), now_ns);
    sweep_.charge(thread_cpu_ns() - began_ns);
    suspects_.look(now_ns);
    suspects_.find_peers(now_ns);
    looks_closely_ = suspects_.look_closely(now_ns);
    looked_ns_ = now_ns;
  }

  // The filter may leave a peer out, so its label says where it is.
  LabelPtr peer_label(uint64_t process) {
    const auto [known, is_new] = peers_.insert(process);
    const std::optional<Task> task = is_new ? owners_.any(process) : std::nullopt;
    if (!task) return *known;
    auto label = std::make_shared<Label>(*task->process);
    label->fields = {{"stopped", is_stopped(label->pid)},
                     {"cgroup", name_or_empty(task->cgroup)},
                     {"container", name_or_empty(task->container)}};
    return *known = label;
  }

  void add(const Trouble& trouble, SnapshotBuilder& into) {
    const std::optional<Task> task = owners_.watched(trouble.own.process);
    if (!task) return;
    // A listener is its own culprit.
    const bool listens = trouble.own.socket.phase == Socket::Phase::listening;
    const LabelPtr peer = trouble.peer ? peer_label(trouble.peer->process)
                          : listens    ? peer_label(trouble.own.process)
                                       : nullptr;
    add_trouble(trouble, {*task, peer, own_netns_, suspects_.sockets_of(trouble.own.process)}, into);
  }

  BpfTasks& tasks_;
  SocketOwners owners_;
  SocketProbe& probe_;
  std::string gaps_ = probe_.gaps();
  SocketSweep& sweep_;
  SocketSweep::Bookmark bookmark_;
  Suspects suspects_;
  FlatMap<LabelPtr> peers_;  // by process, for one frame
  uint32_t own_netns_ = netns_of("self");
  int64_t looked_ns_ = 0;
  bool looks_closely_ = false;
};

}  // namespace

std::unique_ptr<Collector> make_sockets_collector(Kernel& kernel) {
  return std::make_unique<SocketsCollector>(kernel);
}

}  // namespace kerntop
