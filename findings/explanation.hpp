#pragma once

#include "model/snapshot.hpp"

namespace kerntop {

// A part of the page that --explain prints. Its lines are raw bytes, and may begin with spaces.
struct Section {
  std::string title;
  std::vector<std::string> lines;
};

// The latest label that the frame has for that process, or null.
LabelPtr find_process(const Frame& frame, int32_t pid);
// One page about a process: who it is, the verdict, and what each tab has to say.
std::vector<Section> explanation(const Frame& frame, const LabelPtr& process);

}  // namespace kerntop
