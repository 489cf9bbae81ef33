#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// Which facts to keep. All parts that are set must match.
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
  std::string container;  // a glob, for the whole name or any one of its parts
  std::string user;       // a name or a uid

  static Filter of_process(LabelPtr process) {
    return {.focus = Focus{std::string(kProcess), std::move(process)}};
  }

  [[nodiscard]] bool admits_comm(const std::string& name) const;
  [[nodiscard]] bool admits_cgroup(const std::string& path) const;
  [[nodiscard]] bool admits_container(const std::string& name) const;
  // A user's label has the field `uid`.
  [[nodiscard]] bool admits_user(const Label& label) const;
  [[nodiscard]] std::vector<uint32_t> select(const Snapshot& snapshot) const;
};

// Parses "811,902" or "811 902". Throws UsageError.
std::vector<int32_t> parse_pids(std::string_view text);

}  // namespace kerntop
