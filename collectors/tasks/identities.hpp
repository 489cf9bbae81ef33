#pragma once

#include "base/flat_map.hpp"
#include "collectors/tasks/host_names.hpp"
#include "model/filter.hpp"

namespace kerntop {

// A user or a container, shared by its tasks, so that they all learn its name at once.
struct Identity {
  LabelPtr label;  // null for a cgroup that is in no container or unit
  bool admitted = false;
  std::optional<HostQuery> request;  // while a better name may turn up
  int64_t ask_at_ns = 0;
  int64_t pause_ns = 0;
};

using IdentityPtr = std::shared_ptr<const Identity>;

// The users and containers of the task table. Each goes by its number or short id until it is named.
class Identities {
 public:
  explicit Identities(const Filter& filter) : filter_(filter) {}

  // Either argument may be missing, where the source cannot tell.
  IdentityPtr user(std::optional<uint32_t> uid);
  IdentityPtr container(const LabelPtr& cgroup);

  // Those to look up now. One that stays without a name is due again, less and less often.
  std::vector<HostQuery> due(int64_t now_ns);
  void learn(const std::vector<HostQuery>& answers);
  // Forgets those that no task has.
  void reclaim();

 private:
  void name(Identity& identity, const HostQuery& request, const std::string& text) const;

  const Filter& filter_;
  FlatMap<std::shared_ptr<Identity>> all_;
  int64_t next_due_ns_ = 0;
};

}  // namespace kerntop
