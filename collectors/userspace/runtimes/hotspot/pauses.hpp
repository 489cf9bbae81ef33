#pragma once

#include "collectors/userspace/runtimes/hotspot/layout.hpp"

namespace kerntop::hotspot {

// Adds the JVM's own counts of its time at safepoints, as jstat has them. A JVM that keeps none adds nothing.
void add_pauses(Memory& memory, const Layout& layout, Reading& into);

}  // namespace kerntop::hotspot
