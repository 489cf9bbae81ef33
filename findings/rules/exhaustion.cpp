// What has run out or is about to, who uses it, and who is being refused.
#include <fmt/format.h>

#include "base/text.hpp"
#include "findings/concerns.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

enum class Scope : uint8_t { process, file_system, cgroup, user, network, machine };

struct ResourceWords {
  std::string_view id;
  Scope scope;
  Unit unit;
  const char* noun;     // follows "used all 1,024"
  const char* setting;  // the culprit, where no process is
  const char* confirm;  // {0} is the subject, and {1} the pid of a process that has it
  const char* held = "has";
};

// clang-format off
constexpr std::array kResourceWords{
    ResourceWords{resource::kDescriptors, Scope::process, Unit::count, "of its descriptors", "RLIMIT_NOFILE",
                  "ls /proc/{1}/fd | wc -l; grep 'open files' /proc/{1}/limits"},
    ResourceWords{resource::kMappings, Scope::process, Unit::count, "of its memory mappings", "vm.max_map_count",
                  "wc -l /proc/{1}/maps; sysctl vm.max_map_count"},
    ResourceWords{resource::kBlocks, Scope::file_system, Unit::bytes, "of its space", "", "df -h {0}"},
    ResourceWords{resource::kInodes, Scope::file_system, Unit::count, "of its inodes", "", "df -i {0}"},
    ResourceWords{resource::kCgroupTasks, Scope::cgroup, Unit::count, "tasks that pids.max allows", "pids.max",
                  "grep . {0}/pids.current {0}/pids.max {0}/pids.events", "accounts for"},
    ResourceWords{resource::kUserTasks, Scope::user, Unit::count, "tasks that RLIMIT_NPROC allows", "RLIMIT_NPROC",
                  "ps -L -U {0} --no-headers | wc -l; grep processes /proc/{1}/limits", "accounts for"},
    ResourceWords{resource::kThreads, Scope::machine, Unit::count, "tasks that kernel.threads-max allows",
                  "kernel.threads-max", "cat /proc/loadavg; sysctl kernel.threads-max", "accounts for"},
    ResourceWords{resource::kPids, Scope::machine, Unit::count, "pids that kernel.pid_max leaves", "kernel.pid_max",
                  "cat /proc/loadavg; sysctl kernel.pid_max", "accounts for"},
    ResourceWords{resource::kTcpPorts, Scope::network, Unit::count, "local TCP ports", "net.ipv4.ip_local_port_range",
                  "nsenter -t {1} -n sh -c 'ss -s; sysctl net.ipv4.ip_local_port_range'"},
    ResourceWords{resource::kUdpPorts, Scope::network, Unit::count, "local UDP ports", "net.ipv4.ip_local_port_range",
                  "nsenter -t {1} -n sh -c 'ss -s; sysctl net.ipv4.ip_local_port_range'"},
    ResourceWords{resource::kInotifyInstances, Scope::user, Unit::count, "of its inotify instances",
                  "fs.inotify.max_user_instances",
                  "find /proc/[0-9]*/fd -lname anon_inode:inotify | wc -l; sysctl fs.inotify.max_user_instances"},
    ResourceWords{resource::kInotifyWatches, Scope::user, Unit::count, "of its inotify watches",
                  "fs.inotify.max_user_watches",
                  "grep -c ^inotify /proc/{1}/fdinfo/*; sysctl fs.inotify.max_user_watches", nullptr},
    ResourceWords{resource::kOpenFiles, Scope::machine, Unit::count, "open files that fs.file-max allows", "fs.file-max",
                  "sysctl fs.file-nr"},
    ResourceWords{resource::kConnections, Scope::machine, Unit::count, "entries of its conntrack table",
                  "net.netfilter.nf_conntrack_max",
                  "sysctl net.netfilter.nf_conntrack_count net.netfilter.nf_conntrack_max; dmesg -T | grep 'table full'"},
    ResourceWords{resource::kNeighbours, Scope::machine, Unit::count, "entries of its ARP table",
                  "net.ipv4.neigh.default.gc_thresh3", "cat /proc/net/stat/arp_cache; sysctl net.ipv4.neigh.default.gc_thresh3"},
    ResourceWords{resource::kNeighbours6, Scope::machine, Unit::count, "entries of its IPv6 neighbour table",
                  "net.ipv6.neigh.default.gc_thresh3", "cat /proc/net/stat/ndisc_cache; sysctl net.ipv6.neigh.default.gc_thresh3"},
    ResourceWords{resource::kAsyncRequests, Scope::machine, Unit::count, "AIO requests that fs.aio-max-nr allows",
                  "fs.aio-max-nr", "sysctl fs.aio-nr fs.aio-max-nr"},
    ResourceWords{resource::kTerminals, Scope::machine, Unit::count, "terminals that kernel.pty.max allows",
                  "kernel.pty.max", "sysctl kernel.pty"},
    ResourceWords{resource::kTcpMemory, Scope::machine, Unit::bytes, "that net.ipv4.tcp_mem allows", "net.ipv4.tcp_mem",
                  "cat /proc/net/sockstat; sysctl net.ipv4.tcp_mem"},
    ResourceWords{resource::kUdpMemory, Scope::machine, Unit::bytes, "that net.ipv4.udp_mem allows", "net.ipv4.udp_mem",
                  "cat /proc/net/sockstat; sysctl net.ipv4.udp_mem"},
    ResourceWords{resource::kOrphans, Scope::machine, Unit::count, "orphaned sockets that net.ipv4.tcp_max_orphans allows",
                  "net.ipv4.tcp_max_orphans", "cat /proc/net/sockstat; sysctl net.ipv4.tcp_max_orphans"}};
// clang-format on

// A process that has this part of what is used is the culprit.
constexpr Value kCulpritPart = 4;
// It ranks above a stall or a hang of one thread, which are often only its symptoms.
constexpr double kExhaustionSize = 10;

class Exhaustion {
 public:
  Exhaustion(const RecordedConcern& concern, const ResourceWords& words)
      : concern_(concern), words_(words), user_(concern.first(role::kUser)), used_(concern.number("used")) {}

  Finding tell() {
    finding_ = {.id = concern_.label->key,
                .kind = FindingKind::exhausted,
                .harm = harm(),
                .size = kExhaustionSize,
                .certain = true};
    finding_.culprit = words_.scope == Scope::file_system
                           ? Party::thing(CulpritType::device, concern_.subject())
                           : Party::thing(CulpritType::limit, words_.setting,
                                          words_.scope == Scope::cgroup ? concern_.subject() : "");
    finding_.sentence = fmt::format("{} has used {} {}{}", owner(), amount(), words_.noun, particulars());
    add_growth();
    add_victims();
    words_.scope == Scope::file_system ? add_writers() : add_users();
    finding_.confirm = confirm();
    return std::move(finding_);
  }

 private:
  [[nodiscard]] Harm harm() const {
    const std::string& state = concern_.text("state");
    if (state == fill_state::kRefusing) return Harm::stops;
    return state == fill_state::kFull || state == fill_state::kFilling ? Harm::threatens : Harm::none;
  }

  [[nodiscard]] std::string owner() const {
    switch (words_.scope) {
      case Scope::process:
        return user_ != nullptr ? user_->party.words() : concern_.subject();
      case Scope::file_system:
        return "The file system at " + concern_.subject() +
               (concern_.number("viewer") != 0
                    ? fmt::format(", as pid {} sees it,", concern_.number("viewer"))
                    : "");
      case Scope::cgroup:
        return "Cgroup " + concern_.subject();
      case Scope::user:
        return "User " + concern_.subject();
      case Scope::network:
        return fmt::format("The network of pid {}", concern_.number("viewer"));
      default:
        return "The machine";
    }
  }

  [[nodiscard]] std::string amount() const {
    const Value limit = concern_.number("limit");
    // A table of another network namespace is known to be full only from the log.
    if (limit == 0) return "all the";
    const std::string whole = exact_words(limit, words_.unit);
    if (used_ >= limit) return "all " + whole;
    if (used_ < limit / 2) return "at times all " + whole;
    const std::string part = exact_words(used_, words_.unit);
    return (part != whole ? part + " of the " : "nearly all ") + whole;
  }

  [[nodiscard]] std::string particulars() const {
    std::string text;
    const auto add_many = [&](const char* field, const char* what) {
      if (concern_.number(field) > 0 && concern_.number(field) >= used_ / kCulpritPart)
        text += fmt::format(", {} {}", exact_words(concern_.number(field)), what);
    };
    if (words_.scope == Scope::network && !concern_.subject().empty())
      text = " towards " + concern_.subject();
    if (concern_.has("most_count"))
      text =
          fmt::format(", {} of them {}", exact_words(concern_.number("most_count")), concern_.text("most"));
    if (!concern_.text("example").empty()) text += " such as " + concern_.text("example");
    add_many("peer_closed", "of which the peer has closed");
    add_many("waiting", "of them in TIME_WAIT");
    add_many("zombies", "of them zombies");
    return text;
  }

  void add_growth() {
    if (concern_.text("state") != fill_state::kFilling) return;
    finding_.sentence +=
        fmt::format(", and at {} the rest lasts {}", rate_words(concern_.number("per_hour"), words_.unit),
                    format_age(concern_.number("left_ns")));
  }

  void add_victims() {
    const auto victims = concern_.in_role(role::kVictim);
    for (const auto* victim : victims) {
      finding_.add_victim(victim->party);
      finding_.evidence.push_back(fmt::format("{} was seen to be refused {} times", victim->party.words(),
                                              exact_words(victim->amount)));
    }
    if (words_.scope == Scope::process) {
      if (!victims.empty()) finding_.sentence += ", and is being refused more";
    } else if (!victims.empty()) {
      finding_.sentence += ", so calls of " + some_words(victims) + " fail";
    } else if (finding_.harm == Harm::stops && words_.scope != Scope::file_system) {
      finding_.sentence += ", and more are being refused";
    }
    if (victims.empty() && user_ != nullptr && finding_.harm > Harm::none) finding_.add_victim(user_->party);
  }

  void add_users() {
    if (user_ == nullptr) return;
    if (words_.scope == Scope::process) {
      finding_.culprit = user_->party;
      return;
    }
    const auto users = concern_.in_role(role::kUser);
    // Who has how many is not known, but only who has any.
    if (words_.held == nullptr) {
      finding_.sentence += "; they are held by " + some_words(users);
      if (users.size() == 1) finding_.culprit = user_->party;
      return;
    }
    for (const auto* user : users)
      finding_.evidence.push_back(
          fmt::format("{} {} {}", user->party.words(), words_.held, exact_words(user->amount, words_.unit)));
    if (user_->amount < used_ / kCulpritPart) return;
    finding_.culprit = user_->party;
    finding_.sentence +=
        fmt::format("; {} {} {}", user_->party.words(), words_.held, exact_words(user_->amount, words_.unit));
  }

  void add_writers() {
    const auto files_of = [](const RecordedConcern::Part& part) {
      const std::string bytes = exact_words(part.amount, Unit::bytes);
      const std::string such_as = part.detail.empty() ? "" : ", such as " + part.detail;
      return part.role == role::kKeeper
                 ? fmt::format("{} holds {} of deleted files open{}", part.party.words(), bytes, such_as)
                 : fmt::format("{} writes to files of {}{}", part.party.words(), bytes, such_as);
    };
    const RecordedConcern::Part* blamed = nullptr;
    for (const RecordedConcern::Part& part : concern_.parts) {
      if (part.role == role::kVictim) continue;
      finding_.evidence.push_back(files_of(part));
      if (words_.unit != Unit::bytes) continue;
      const bool large =
          part.amount >= used_ / (part.role == role::kKeeper ? 2 * kCulpritPart : kCulpritPart);
      const bool grows = part.party.pid != 0 && part.party.pid == concern_.number("grower");
      // The largest is told, and besides it whoever keeps deleted files or is writing now.
      if (!(large && (blamed == nullptr || part.role != blamed->role)) &&
          !(grows && (blamed == nullptr || blamed->party != part.party)))
        continue;
      finding_.sentence += "; " + files_of(part);
      if (blamed == nullptr) blamed = &part;
    }
    if (blamed != nullptr) {
      finding_.culprit = blamed->party;
    } else if (user_ != nullptr && concern_.first(role::kVictim) == nullptr) {
      finding_.sentence +=
          "; files on it are open for writing in " + some_words(concern_.in_role(role::kUser));
    }
    if (const Value reserved = concern_.number("reserved_bytes"); reserved > 0 && words_.unit == Unit::bytes)
      finding_.evidence.push_back(
          fmt::format("Another {} is free, but reserved", exact_words(reserved, Unit::bytes)));
  }

  [[nodiscard]] std::string confirm() const {
    const std::string subject = words_.scope == Scope::file_system ? concern_.text("at")
                                : words_.scope == Scope::cgroup    ? "/sys/fs/cgroup" + concern_.subject()
                                                                   : concern_.subject();
    const int64_t pid = words_.scope == Scope::network ? concern_.number("viewer")
                        : user_ != nullptr             ? user_->party.pid
                                                       : 0;
    std::string command = fmt::format(fmt::runtime(words_.confirm), shell_word(subject),
                                      pid != 0 ? std::to_string(pid) : "self");
    if (const auto* keeper = concern_.first(role::kKeeper); keeper != nullptr && keeper->party.pid != 0)
      command += fmt::format("; ls -l /proc/{}/fd | grep deleted", keeper->party.pid);
    return command;
  }

  const RecordedConcern& concern_;
  const ResourceWords& words_;
  const RecordedConcern::Part* user_;
  Value used_;
  Finding finding_;
};

}  // namespace

std::vector<Finding> rules::exhaustion(const Inquiry& inquiry) {
  std::vector<Finding> found;
  for (const RecordedConcern& concern : concerns_of(inquiry, concern_type::kFill)) {
    const auto* words = std::ranges::find(kResourceWords, concern.text("resource"), &ResourceWords::id);
    if (words != kResourceWords.end()) found.push_back(Exhaustion(concern, *words).tell());
  }
  return found;
}

}  // namespace kerntop
