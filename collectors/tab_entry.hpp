#pragma once

#include "collectors/capture.hpp"
#include "model/collector.hpp"

namespace kerntop {

class Kernel;

constexpr std::string_view kContextSwitches = "context switches";

// A tab, as the registry lists it.
struct TabEntry {
  SpecPtr spec;
  std::unique_ptr<Collector> (*make)(Kernel& kernel);
  // What passes through the hook that the cost ceiling may pause. Tabs that name the same events share it.
  std::string_view hooked_events{};
};

}  // namespace kerntop
