#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// Which facts to keep. All parts that are set must match. The name, the cgroup, the container and the user
// may each list several, with commas between them, of which one must match.
struct Filter {
  // One row of a dimension, for going from a row in one tab to the same row in another.
  struct Focus {
    std::string dimension;
    LabelPtr label;
  };

  std::vector<int32_t> pids;
  std::string comm;    // a glob
  std::string cgroup;  // the root of a subtree, without a trailing slash
  std::string search;  // part of any name on the fact, in either case
  std::optional<Focus> focus;
  std::string container;  // a glob, for the name, some of its parts or a unit's stem; or the start of an id
  std::string user;       // a name or a uid

  static Filter of_process(LabelPtr process) {
    return {.focus = Focus{std::string(kProcess), std::move(process)}};
  }

  [[nodiscard]] bool admits_comm(const std::string& name) const;
  [[nodiscard]] bool admits_cgroup(const std::string& path) const;
  // The path of its cgroup tells a container's id.
  [[nodiscard]] bool admits_container(const std::string& name, const std::string& cgroup_path = {}) const;
  // A user's label has the field `uid`.
  [[nodiscard]] bool admits_user(const Label& label) const;
  [[nodiscard]] std::vector<uint32_t> select(const Snapshot& snapshot) const;

  [[nodiscard]] std::vector<std::string> cgroups() const;
  // For a first, rough choice in the kernel: what all admitted names begin with, and the components that all
  // admitted cgroups' paths begin with.
  [[nodiscard]] std::string common_comm_prefix() const;
  [[nodiscard]] std::vector<std::string> common_cgroup_components() const;
};

// Parses "811,902" or "811 902". Throws UsageError.
std::vector<int32_t> parse_pids(std::string_view text);

}  // namespace kerntop
