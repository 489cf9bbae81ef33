#pragma once

#include "collectors/tasks/task_table.hpp"
#include "model/builder.hpp"
#include "model/concerns.hpp"

namespace kerntop {

// A process as a concern names it.
struct Someone {
  Task task;
  bool watched = false;
};

// Nothing if the task table has forgotten the process.
std::optional<Someone> someone(TaskTable& table, uint64_t process_key);

// Something that may be worth a finding. Its key stays the same for as long as it lasts.
class Concern {
 public:
  // Of each role. The tab has to stay small.
  static constexpr size_t kMostInRole = 8;

  Concern(std::string_view type, uint64_t key, std::string subject);

  Concern& set(std::string field, FieldValue value);
  Concern& set_text(std::string field, std::string_view text) {
    return set(std::move(field), std::string(text));
  }
  // `detail` is what it holds or does, such as a file's path. Those with the largest amounts are kept.
  void involve(const std::optional<Someone>& who, std::string_view its_role, Value amount = 1,
               std::string detail = {});

  [[nodiscard]] bool involves_watched() const;
  void add_to(SnapshotBuilder& into) const;

 private:
  struct Involved {
    Someone who;
    std::string_view role;
    Value amount;
    std::string detail;
  };

  Label label_;
  std::vector<Involved> involved_;
};

}  // namespace kerntop
