#pragma once

#include "collectors/tabs/sockets/trouble.hpp"
#include "model/builder.hpp"

namespace kerntop {

// What a trouble's fact needs beyond the sockets themselves.
struct TroubleSetting {
  Task task;
  LabelPtr peer;  // the process that has the trouble's peer, or null
  uint32_t own_netns = 0;
  Value sockets = 0;
};

void add_trouble(const Trouble& trouble, const TroubleSetting& setting, SnapshotBuilder& into);
// The same trouble as the local client at its other end has it, if bytes are lost on their way there.
std::optional<Trouble> seen_from_client(const Trouble& trouble);

}  // namespace kerntop
