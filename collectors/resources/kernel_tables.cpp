// The kernel's own tables, which all processes share.
#include <sys/syscall.h>

#include <charconv>
#include <numeric>

#include "base/text.hpp"
#include "collectors/machine/memory_parts.hpp"
#include "collectors/resources/round.hpp"

namespace kerntop {
namespace {

// A refusal that the kernel counted or logged this long ago still counts. It logs one every 5 s at most.
constexpr int64_t kTableRefusalNs = 15 * kSecond;

struct TableReading {
  Value used = 0;
  Value limit = 0;
  Value refusals = 0;              // since boot
  bool refuses_when_full = false;  // without counting that
};

// The files of /proc/net/stat have a line of titles, and then one of hexadecimal numbers for each CPU.
Value sum_of_column(const std::vector<std::string>& lines, std::string_view title,
                    size_t most_lines = SIZE_MAX) {
  if (lines.empty()) return 0;
  const std::vector<std::string> titles = split(lines[0], " ");
  const auto column = static_cast<size_t>(std::ranges::find(titles, title) - titles.begin());
  Value sum = 0;
  for (size_t line = 1; line < lines.size() && line <= most_lines; ++line) {
    const std::vector<std::string> words = split(lines[line], " ");
    Value number = 0;
    if (column < words.size())
      std::from_chars(words[column].data(), words[column].data() + words[column].size(), number, 16);
    sum += number;
  }
  return sum;
}

// With a line for each CPU, those files are read only when the table is nearly full.
TableReading read_connections() {
  TableReading table{number_in("/proc/sys/net/netfilter/nf_conntrack_count")};
  if (table.used > 0) table.limit = number_in("/proc/sys/net/netfilter/nf_conntrack_max");
  if (is_near(table.used, table.limit))
    table.refusals =
        sum_of_column(split(read_file("/proc/net/stat/nf_conntrack").value_or(""), "\n"), "drop");
  return table;
}

TableReading read_neighbours(const char* statistics, const char* setting) {
  const std::vector<std::string> lines = split(read_file(statistics).value_or(""), "\n");
  return {sum_of_column(lines, "entries", 1), number_in(setting), sum_of_column(lines, "table_fulls")};
}

class KernelTables : public Watch {
 public:
  void look(Round& round) override {
    // While none is nearly full, they are read only this often.
    constexpr int64_t kCalmEveryNs = 5 * kSecond;
    const bool any_logged =
        std::ranges::any_of(round.logged, [&](const LogEvent& each) { return is_fresh(round, each); });
    if (!any_near_ && !any_logged && round.census.time_ns - read_ns_ < kCalmEveryNs) return;
    read_ns_ = round.census.time_ns;
    any_near_ = false;
    measure_files(round);
    measure_network(round);
    measure(round, resource::kAsyncRequests,
            {number_in("/proc/sys/fs/aio-nr"), number_in("/proc/sys/fs/aio-max-nr")},
            [](const Refusal& refusal) { return refusal.key.call == SYS_io_setup; });
    // The kernel refuses the terminal that would reach the limit.
    measure(
        round, resource::kTerminals,
        {number_in("/proc/sys/kernel/pty/nr"), number_in("/proc/sys/kernel/pty/max") - 1},
        [](const Refusal& refusal) { return refusal.key.error == ENOSPC && refusal.key.call == SYS_openat; });
  }

 private:
  struct Counted {
    Value refusals = 0;
    int64_t rose_ns = 0;
  };

  static bool is_fresh(const Round& round, const LogEvent& event) {
    return event.kind == logged::kTableFull && round.census.time_ns - event.time_ns < kTableRefusalNs;
  }

  Concern* measure(Round& round, std::string_view what, const TableReading& table,
                   std::function<bool(const Refusal&)> explains = {}) {
    const bool near = is_near(table.used, table.limit);
    any_near_ = any_near_ || near;
    bool refusing = std::ranges::any_of(
        round.logged, [&](const LogEvent& each) { return is_fresh(round, each) && each.subject == what; });
    if (near) {
      refusing = refusing || (table.refuses_when_full && table.used >= table.limit);
      const auto [counted, is_new] = counted_.insert(hash_text(what));
      if (std::exchange(counted->refusals, table.refusals) < table.refusals && !is_new)
        counted->rose_ns = read_ns_;
      refusing = refusing || (counted->rose_ns != 0 && read_ns_ - counted->rose_ns < kTableRefusalNs);
    } else {
      counted_.erase(hash_text(what));
    }
    return round.measure({what, 0, "", table.used, table.limit, std::move(explains), refusing});
  }

  static void involve_openers(Round& round, Concern* concern,
                              const std::function<Value(const OpenFiles::OfProcess&)>& amount_of) {
    if (concern == nullptr) return;
    round.wants_open_files = true;
    round.involve_users(*concern, [&](const census_process& process) {
      const OpenFiles::OfProcess* open = round.open_files.of(process.key);
      return open != nullptr ? amount_of(*open) : 0;
    });
  }

  void measure_files(Round& round) {
    const TableReading files{number_in("/proc/sys/fs/file-nr"), number_in("/proc/sys/fs/file-max")};
    involve_openers(round,
                    measure(round, resource::kOpenFiles, files,
                            [](const Refusal& refusal) { return refusal.key.error == ENFILE; }),
                    [](const OpenFiles::OfProcess& open) {
                      return std::accumulate(open.counts.begin(), open.counts.end(), Value{0});
                    });
  }

  void measure_network(Round& round) {
    measure(round, resource::kConnections, read_connections());
    measure(round, resource::kNeighbours,
            read_neighbours("/proc/net/stat/arp_cache", "/proc/sys/net/ipv4/neigh/default/gc_thresh3"));
    measure(round, resource::kNeighbours6,
            read_neighbours("/proc/net/stat/ndisc_cache", "/proc/sys/net/ipv6/neigh/default/gc_thresh3"));
    const std::string sockstat = read_file("/proc/net/sockstat").value_or("");
    measure(round, resource::kOrphans,
            {socket_figure(sockstat, "TCP:", "orphan "), number_in("/proc/sys/net/ipv4/tcp_max_orphans")});
    // Of the three numbers of each setting, the limit is TCP's last and UDP's first.
    for (const auto& [what, protocol, setting, place] :
         {std::tuple{resource::kTcpMemory, "TCP:", "/proc/sys/net/ipv4/tcp_mem", 2U},
          {resource::kUdpMemory, "UDP:", "/proc/sys/net/ipv4/udp_mem", 0U}}) {
      const TableReading memory{socket_figure(sockstat, protocol, "mem ") * page_bytes(),
                                number_in(setting, place) * page_bytes(), 0, true};
      involve_openers(round, measure(round, what, memory),
                      [](const OpenFiles::OfProcess& open) { return open.socket_bytes; });
    }
  }

  FlatMap<Counted> counted_;
  int64_t read_ns_ = 0;
  bool any_near_ = true;
};

}  // namespace

std::unique_ptr<Watch> watch_kernel_tables(Kernel& /*kernel*/) { return std::make_unique<KernelTables>(); }

}  // namespace kerntop
