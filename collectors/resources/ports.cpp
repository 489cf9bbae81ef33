// Local ports that run out, in any network namespace.
#include <fstream>

#include "collectors/machine/memory_parts.hpp"
#include "collectors/resources/port_tally.hpp"
#include "collectors/resources/round.hpp"

namespace kerntop {
namespace {

struct PortNetwork {
  uint64_t key = 0;
  int32_t viewer = 0;  // one of its processes
  uint32_t first = 0;
  uint32_t last = 0;

  [[nodiscard]] Value ports() const { return Value{last} - first + 1; }
};

struct PortCounts {
  struct OfNetwork {
    uint64_t key = 0;
    PortTally::Use tcp;
    Value udp = 0;
  };

  int64_t time_ns = 0;
  int64_t cost_ns = 0;
  std::vector<OfNetwork> networks;
};

// Whether it has enough sockets for that, which is cheap to tell.
bool may_lack_ports(const PortNetwork& network) {
  const std::string four = read_file(fmt::format("/proc/{}/net/sockstat", network.viewer)).value_or("");
  const std::string six = read_file(fmt::format("/proc/{}/net/sockstat6", network.viewer)).value_or("");
  const Value tcp = socket_figure(four, "TCP:", "inuse ") + socket_figure(four, "TCP:", "tw ") +
                    socket_figure(six, "TCP6:", "inuse ");
  const Value udp = socket_figure(four, "UDP:", "inuse ") + socket_figure(six, "UDP6:", "inuse ");
  return is_near(std::max(tcp, udp), network.ports());
}

class Ports : public Watch {
 public:
  void look(Round& round) override {
    find_suspects(round);
    if (suspects_.empty()) return;
    const std::shared_ptr<const PortCounts> counts = count_if_due(round);
    if (!counts) return;
    for (const PortCounts::OfNetwork& counted : counts->networks) {
      if (const auto network = suspects_.find(counted.key); network != suspects_.end())
        measure(round, network->second, counted, counts->time_ns);
    }
  }

 private:
  // The namespaces take turns, but the first round sees many at once.
  void find_suspects(const Round& round) {
    constexpr size_t kMostAtFirst = 256;
    constexpr size_t kMostLater = 4;
    std::map<uint64_t, const census_process*> members;
    for (const census_process& process : round.census.processes) {
      if (process.port_range == 0 || members.contains(process.network)) continue;
      if (const auto who = round.who(process.key); who && who->watched && who->task.process->pid != 0)
        members[process.network] = &process;
    }
    std::erase_if(suspects_, [&](const auto& entry) { return !members.contains(entry.first); });
    const size_t turns = std::min(members.size(), round.before == nullptr ? kMostAtFirst : kMostLater);
    for (size_t turn = 0; turn < turns; ++turn) {
      auto next = members.upper_bound(last_seen_);
      if (next == members.end()) next = members.begin();
      last_seen_ = next->first;
      const census_process& member = *next->second;
      const PortNetwork network{member.network, round.pid_of(member.key), member.port_range & 0xffffU,
                                member.port_range >> 16U};
      suspects_.erase(network.key);
      if (may_lack_ports(network)) suspects_[network.key] = network;
    }
  }

  PortTally tally(const PortNetwork& network, const char* protocol) {
    constexpr size_t kPiece = 5000;
    PortTally ports(network.first, network.last);
    size_t count = 0;
    for (const char* family : {"", "6"}) {
      std::ifstream table = open_text(fmt::format("/proc/{}/net/{}{}", network.viewer, protocol, family));
      for (std::string line; std::getline(table, line);) {
        ports.add(line);
        if (++count % kPiece == 0 && !worker_.rest(kMillisecond)) fail("it was stopped");
      }
    }
    return ports;
  }

  std::shared_ptr<const PortCounts> count_if_due(const Round& round) {
    // The pause after a count, as a multiple of its cost. It is the longer one if the ports were far from
    // used up.
    constexpr int64_t kPauseWhenNear = 1000;
    constexpr int64_t kUsualPause = 3000;
    const auto last = worker_.latest();
    const int64_t pause = any_near_ ? kPauseWhenNear : kUsualPause;
    const bool due = !last || round.census.time_ns - last->time_ns >= last->cost_ns * pause;
    any_near_ = false;
    const bool begun = due && worker_.begin([this, networks = suspects_] {
      const CpuTimer timer;
      PortCounts counts;
      for (const auto& [key, network] : networks)
        counts.networks.push_back(
            {key, tally(network, "tcp").busiest(), tally(network, "udp").distinct_ports()});
      counts.time_ns = monotonic_ns();
      counts.cost_ns = timer.spent_ns();
      return counts;
    });
    return worker_.latest(
        !last || (begun && round.census.time_ns + last->cost_ns < round.deadline_ns) ? round.deadline_ns : 0);
  }

  void measure(Round& round, const PortNetwork& network, const PortCounts::OfNetwork& counted,
               int64_t time_ns) {
    const auto explains = [&](const Refusal& refusal) {
      const bool here = refusal.process.key == 0 || refusal.process.network == network.key;
      return here && (refusal.key.error == EADDRNOTAVAIL || refusal.key.error == EADDRINUSE);
    };
    for (const auto& [what, used] :
         {std::pair{resource::kTcpPorts, counted.tcp.ports}, {resource::kUdpPorts, counted.udp}}) {
      any_near_ = any_near_ || is_near(used, network.ports());
      Concern* concern =
          round.measure({what, network.key, what == resource::kTcpPorts ? counted.tcp.destination : "", used,
                         network.ports(), explains, used >= network.ports(), time_ns});
      if (concern == nullptr) continue;
      concern->set("viewer", int64_t{network.viewer});
      if (what == resource::kTcpPorts) concern->set("waiting", counted.tcp.waiting);
      round.wants_open_files = true;
      round.involve_users(*concern, [&](const census_process& process) -> Value {
        const OpenFiles::OfProcess* open =
            process.network == network.key ? round.open_files.of(process.key) : nullptr;
        return open != nullptr ? open->local_ports : 0;
      });
    }
  }

  std::map<uint64_t, PortNetwork> suspects_;
  uint64_t last_seen_ = 0;
  bool any_near_ = false;
  Worker<PortCounts> worker_{"ports"};
};

}  // namespace

std::unique_ptr<Watch> watch_ports(Kernel& /*kernel*/) { return std::make_unique<Ports>(); }

}  // namespace kerntop
