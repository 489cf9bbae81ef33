#pragma once

#include <map>

#include "model/snapshot.hpp"

// What the name after --explain means: one process, or one family of them.
namespace kerntop {

struct Relative {
  std::string name;
  int32_t parent = 0;  // 0 if it is not known
  std::string container;
  std::string cgroup;
};

using Relatives = std::map<int32_t, Relative>;  // by pid

// The pids of the processes of that name, or else of that unit or container, with the family's head first.
// Throws Failure if there is none, and UsageError, which lists the candidates, if there are several families.
std::vector<int32_t> family_named(const std::string& name, const Relatives& processes);
// The same among the processes that run now. Call before any thread starts.
std::vector<int32_t> live_family_named(const std::string& name);
void add_relatives(const Frame& frame, Relatives& processes);

}  // namespace kerntop
