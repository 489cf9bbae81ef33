#include "bpf/net/sockets.h"

#include "bpf/closes.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/sockets/socket_owners.hpp"
#include "collectors/sockets/socket_probe.hpp"
#include "collectors/tabs/net/ledger.hpp"
#include "collectors/tabs/net/tab.hpp"
#include "collectors/tasks/attribution.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

class NetCollector : public Collector {
 public:
  explicit NetCollector(Kernel& kernel)
      : tasks_(kernel.bpf_tasks()),
        owners_(tasks_.table()),
        attribution_(tasks_.table()),
        probe_(kernel.part<SocketProbe>()),
        bpf_(tasks_.btf()) {
    const std::lock_guard turn(kernel.loading());
    tasks_.load_beside(bpf_);
    ring_ = std::make_unique<RingReader>(
        bpf_->maps.events, [this](std::string_view bytes) { apply(load<socket_event>(bytes.data())); });
    lease_ = std::make_unique<HookLease>(kernel.hooks().add(bpf_.hook_terms("ends of connections")));
  }

  [[nodiscard]] int wake_fd() const override { return ring_->fd(); }
  void poll() override { ring_->drain(); }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    tasks_.sync();
    walk();
    tasks_.sync();
    const double coverage = lease_->take_coverage(into.health());
    for (const Traffic& traffic : ledger_.take(tick_ns, coverage)) add(traffic, into);
    attribution_.announce_changes(into);
    report_lost(into.health(), bpf_.take_lost(),
                "connections closed faster than they could be read, so some of their bytes are missing");
    for (const char* tracepoint : {"inet_sock_set_state", "tcp_destroy_sock"}) {
      if (!tasks_.btf().has_tracepoint(tracepoint))
        into.health().degrade(
            fmt::format("this kernel lacks the tracepoint {}, so short connections are missed", tracepoint));
    }
    return tick_ns;
  }

 private:
  void apply(const socket_event& event) {
    if (event.type == SOCKET_EVENT_CLAIM) return ledger_.claim(event.process, Socket::id_of(event.record));
    ledger_.closing(event.process, Socket::decode(event.record, 0, jiffy_ns_), event.type == SOCKET_EVENT_END,
                    (event.record.flags & SOCKET_ORPHANED) != 0);
  }

  // Every process's sockets are read, since one that the filter leaves out may be a peer.
  void walk() {
    uint64_t process = 0;
    bool is_watched = false;
    probe_.walk_all({.all_sockets = 1}, [&](std::span<const socket_handle> found) {
      ring_->drain();
      for (const socket_handle& handle : found) {
        if (std::exchange(process, handle.process) != handle.process)
          is_watched = owners_.watched(process).has_value();
        if (const std::optional<Socket> socket = probe_.read(handle))
          ledger_.saw(process, is_watched, *socket);
      }
    });
    ring_->drain();
  }

  void add(const Traffic& traffic, SnapshotBuilder& into) {
    const std::optional<Task> task = owners_.watched(traffic.process);
    if (!task) return;
    const std::optional<Task> peer = traffic.peer != 0 ? owners_.any(traffic.peer) : std::nullopt;
    into.add(attribution_.refresh(*task),
             {{"endpoint", traffic.endpoint.label(peer ? peer->process : nullptr)},
              {"direction", traffic.endpoint.inbound ? inbound_ : outbound_}},
             {{"bytes", traffic.sent_bytes + traffic.received_bytes},
              {"sent_bytes", traffic.sent_bytes},
              {"received_bytes", traffic.received_bytes},
              {"retransmits", traffic.retransmits},
              {"rtt_ns", traffic.rtt_ns},
              {"connections", traffic.connections},
              {"opened", traffic.opened},
              {"failed", traffic.failed},
              {"backlog", traffic.backlog},
              {"unanswered_ns", traffic.unanswered_ns}});
  }

  BpfTasks& tasks_;
  SocketOwners owners_;
  Attribution attribution_;
  SocketProbe& probe_;
  NetLedger ledger_;
  Bpf<closes_bpf> bpf_;
  std::unique_ptr<RingReader> ring_;
  std::unique_ptr<HookLease> lease_;
  LabelPtr inbound_ = named_label("in");
  LabelPtr outbound_ = named_label("out");
  int64_t jiffy_ns_ = jiffy_ns();
};

}  // namespace

std::unique_ptr<Collector> make_net_collector(Kernel& kernel) {
  return std::make_unique<NetCollector>(kernel);
}

}  // namespace kerntop
