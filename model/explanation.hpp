#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// The latest label that the frame has for that process, or null.
LabelPtr find_process(const Frame& frame, int32_t pid);
// One page about a process: who it is, the verdict, and what each tab has to say.
std::vector<Section> explanation(const Frame& frame, const LabelPtr& process);

}  // namespace kerntop
