#pragma once

#include "collectors/capture.hpp"
#include "model/collector.hpp"

namespace kerntop {

class Kernel;

// A tab, as the registry lists it.
struct TabEntry {
  SpecPtr spec;
  std::unique_ptr<Collector> (*make)(Kernel& kernel);
  // For a tab that streams and has something to show even where there is no room for that.
  std::unique_ptr<Collector> (*make_without_buffers)(Kernel& kernel, const std::string& why) = nullptr;
};

}  // namespace kerntop
