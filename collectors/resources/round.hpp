#pragma once

#include <deque>

#include "collectors/resources/log_events.hpp"
#include "collectors/resources/open_files.hpp"
#include "collectors/resources/refusals.hpp"
#include "collectors/resources/trend.hpp"

namespace kerntop {

// How much of something that is limited is in use.
struct Fill {
  std::string_view resource;
  uint64_t key = 0;  // which one of that kind
  std::string subject;
  Value used = 0;
  Value limit = 0;
  // Which of the refused calls it would explain.
  std::function<bool(const Refusal&)> explains;
  bool refusing = false;  // by other evidence
  int64_t time_ns = 0;    // of the reading, if that is older than the round
};

// Whether it is near enough to its limit to be followed.
constexpr bool is_near(Value used, Value limit) { return limit > 0 && used >= limit - limit / 4; }

// A tmpfs, which holds memory.
struct MemoryFileSystem {
  uint32_t device = 0;
  std::string path;
  Value bytes = 0;
  int64_t time_ns = 0;
};

// One look at the machine, which the watches take in turn.
struct Round {
  Kernel& kernel;
  TaskTable& table;
  const Census& census;
  const Census* before;  // null in the first round
  const OpenFiles& open_files;
  const std::vector<Refusal>& refusals;
  FlatMap<Trend>& fill_trends;
  int64_t deadline_ns;  // nothing is waited for beyond it

  // From watches to later ones.
  std::vector<LogEvent> logged;
  std::vector<MemoryFileSystem> memory_file_systems;

  std::deque<Concern> concerns;
  std::vector<std::string> blind;
  std::vector<uint64_t> suspects;  // for RefusedCalls
  bool found_refusals = false;
  bool wants_open_files = false;

  [[nodiscard]] std::optional<Someone> who(uint64_t process_key) const { return someone(table, process_key); }
  // In kerntop's namespace, or 0.
  [[nodiscard]] int32_t pid_of(uint64_t process_key) const;
  Concern& raise(std::string_view type, uint64_t key, std::string subject) {
    return concerns.emplace_back(type, key, std::move(subject));
  }
  // Follows it, and raises a concern with its victims if it is nearly used up. Null if it is not.
  Concern* measure(const Fill& fill);
  // Makes users of the processes that have the most. `amount_of` gives 0 for those that have no part in it.
  void involve_users(Concern& concern, const std::function<Value(const census_process&)>& amount_of) const;
};

// Looks out for one family of troubles.
class Watch {
 public:
  Watch() = default;
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  virtual ~Watch() = default;

  virtual void look(Round& round) = 0;
};

#define RESOURCE_WATCH(name) std::unique_ptr<Watch> watch_##name(Kernel& kernel);
#include "collectors/resources/watches.def"
#undef RESOURCE_WATCH

// The number at that place among the words of a small file, or 0.
Value number_in(const std::string& path, size_t place = 0);

}  // namespace kerntop
