#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/units.hpp"

namespace kerntop {

struct Filter;
struct Frame;
struct Label;
struct Measure;

// Something that is wrong in one frame, in words.
struct Finding {
  // When several tabs have a finding on one victim, the highest of these is told.
  enum class Depth : uint8_t { victim, culprit, chain };

  // The same from frame to frame for as long as the cause and the culprit are.
  uint64_t identity = 0;
  std::shared_ptr<const Label> victim;  // a process
  std::string sentence;                 // raw bytes, without a full stop
  Value lost_ns = 0;                    // by its victims, in this frame
  // Orders findings for the headline. 1 stands for one thread that others stall for the whole interval.
  double urgency = 0;
  Depth depth = Depth::victim;
  bool incident_at_once = false;  // as a deadlock is, however briefly it is seen
};

// A part of the page that --explain prints. Its lines are raw bytes, and may begin with spaces.
struct Section {
  std::string title;
  std::vector<std::string> lines;
};

// What a tab can say in words. Each is a function of its arguments alone, may be null, and is called only
// for a frame in which the tab was collected. A frame may come from an earlier release or a damaged file, so
// none of the tab's levels, measures and fields can be taken for granted.
struct Sentences {
  // What is wrong with the tasks that the filter admits.
  std::vector<Finding> (*findings)(const Frame& frame, const Filter& filter) = nullptr;
  // The headline of a frame in which no tab has a finding, without a full stop.
  std::string (*calm)(const Frame& frame, const Filter& filter) = nullptr;
  // A clause such as ", mostly on /srv/index" about a measure of another tab that this one explains, or
  // nothing.
  std::string (*evidence)(const Frame& frame, const Filter& victim, const Measure& explained) = nullptr;
  // Its part of the page about one process.
  std::vector<Section> (*explain)(const Frame& frame, const Filter& process) = nullptr;
};

}  // namespace kerntop
