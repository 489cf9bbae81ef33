#pragma once

#include "collectors/capture.hpp"
#include "model/collector.hpp"

namespace kerntop {

class Kernel;

// A tab, as the registry lists it.
struct TabEntry {
  SpecPtr spec;
  std::unique_ptr<Collector> (*make)(Kernel& kernel);
};

}  // namespace kerntop
