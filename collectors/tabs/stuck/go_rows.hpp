#pragma once

#include "collectors/clocks/sched_probe.hpp"
#include "collectors/userspace/runtimes/go/go_watch.hpp"
#include "model/builder.hpp"

namespace kerntop {

// Adds the goroutines that stay behind a lock, a row for each function that waits. `owner` is the unknown
// one.
void add_go_rows(GoWatch& watch, const SchedProbe::Batches& batches, const LabelPtr& owner,
                 SnapshotBuilder& into);

}  // namespace kerntop
