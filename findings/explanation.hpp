#pragma once

#include "findings/inquiry.hpp"

namespace kerntop {

// A part of the page that --explain prints. Its lines are raw bytes, and may begin with spaces.
struct Section {
  std::string title;
  std::vector<std::string> lines;
};

// The latest label that the frame has for that process, or null.
LabelPtr find_process(const Frame& frame, int32_t pid);
// One page about a process, or about a family with that process at its head: who it is, the verdict, whom it
// holds up, and what each tab has to say. `past` is what came before the frame's end.
std::vector<Section> explanation(const Frame& frame, const LabelPtr& process,
                                 const std::vector<int32_t>& family = {}, const Past& past = Past());
// One page about all that the filter admits.
std::vector<Section> machine_explanation(const Frame& frame, const Filter& filter, const Past& past = Past());
// All that a finding has to say beyond its sentence, as names and values.
std::vector<std::pair<std::string, std::string>> particulars(const Finding& finding);

}  // namespace kerntop
