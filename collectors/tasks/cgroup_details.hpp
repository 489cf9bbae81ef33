#pragma once

#include "collectors/tasks/cgroups.hpp"

namespace kerntop {

// Reads cgroups' limits and pressure on a thread apart. Those files can wait on locks that a stalled task
// holds, so nobody waits long for that thread, and nobody joins it.
class CgroupDetails {
 public:
  explicit CgroupDetails(const Cgroups& cgroups);
  CgroupDetails(const CgroupDetails&) = delete;
  CgroupDetails& operator=(const CgroupDetails&) = delete;
  ~CgroupDetails();

  // Asks about these cgroups, and returns the latest answer: labels with the details as fields.
  std::vector<LabelPtr> ask(std::vector<LabelPtr> cgroups);

 private:
  struct Shared;
  static void answer(const std::shared_ptr<Shared>& shared);

  std::shared_ptr<Shared> shared_;
};

}  // namespace kerntop
