#pragma once

#include "model/culprit.hpp"
#include "model/filter.hpp"

namespace kerntop {

enum class FindingKind : uint8_t {
  stall,
  hang,
  deadlock,
  network,
  exhausted,
  oom_kill,
  crash,
  crash_loop,
  fork_storm,
  hung_task,
  io_error,
  read_only,
  leak,
  busy,
  gc,
};
// Their public names, in that order.
std::span<const char* const> finding_kind_names();
const char* name_of(FindingKind kind);

enum class Severity : uint8_t { note, warning, critical };
const char* name_of(Severity severity);

// What a finding does to its victims, the least first. It decides the severity, and the rank before size
// does.
enum class Harm : uint8_t {
  maybe_standby,  // a wait that may be meant to last
  none,           // worth knowing, and may be normal
  past,           // it is over
  threatens,      // it will fail soon
  slows,
  stops,  // nothing gets done, or calls are refused
  kills,  // in this very interval
};

// A victim or a culprit. Names are raw bytes.
struct Party {
  CulpritType type = CulpritType::unknown;
  std::string name = "unknown";
  int32_t pid = 0;
  std::string cgroup;
  std::string container;

  static Party of(const Culprit& culprit, std::string cgroup = {});
  // A limit, a device or an endpoint that no fact names as a culprit, such as a file system.
  static Party thing(CulpritType type, std::string name, std::string cgroup = {}) {
    return {type, std::move(name), 0, std::move(cgroup)};
  }
  // Such as "backup 4410 (backup.service, stopped)", given the remark "stopped".
  [[nodiscard]] std::string words(const std::string& remark = {}) const;

  bool operator==(const Party& other) const { return pid == other.pid && (pid != 0 || name == other.name); }
};

// Where the rows behind a finding are.
struct Lead {
  std::string tab;  // empty if no tab has any
  Filter filter;
};

// Something that is wrong, with all the victims of its one cause.
struct Finding {
  // The same from frame to frame for as long as it lasts. Findings of one id are merged: the first is told.
  uint64_t id = 0;
  FindingKind kind = FindingKind::stall;
  Harm harm = Harm::slows;
  // Orders findings of one harm. 1 stands for one thread that others stall for the whole interval.
  double size = 1;
  std::string sentence;  // raw bytes; a rule leaves out the full stop
  int64_t since_ns = 0;  // since the epoch, at the latest; a rule may leave it 0, for when it was first seen
  Value lost_ns = 0;     // by its victims, in this interval
  bool certain = false;
  std::vector<Party> victims;
  Party culprit;
  std::string confirm;                // a read-only command; names in it go through shell_word()
  std::vector<std::string> evidence;  // lines that say more than the sentence
  Lead lead;
  std::vector<int32_t> passes_through;  // the pids between the victims and the culprit

  [[nodiscard]] Severity severity() const;
  // Whether it is about one moment, and so has no length.
  [[nodiscard]] bool is_momentary() const { return harm == Harm::kills || harm == Harm::past; }
  void add_victim(const Party& victim);
};

// All that is to be said of one frame.
struct Report {
  std::vector<Finding> findings;   // the most urgent first
  std::vector<std::string> blind;  // what could not be seen, without full stops
  std::string headline;            // empty if nothing was found, and no tab looked for stalls
};

}  // namespace kerntop
