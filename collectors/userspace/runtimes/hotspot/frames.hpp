#pragma once

#include "collectors/userspace/runtimes/hotspot/heap.hpp"

namespace kerntop::hotspot {

// The methods on the stack of a thread that is not running Java code, innermost first. A compiled frame is
// named for its outermost method, since what is inlined into it would cost much more to find.
std::vector<std::string> frames_of(Memory& memory, const Layout& layout, Heap& heap, uint64_t thread);

}  // namespace kerntop::hotspot
