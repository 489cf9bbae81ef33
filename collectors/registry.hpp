#pragma once

#include "collectors/capture.hpp"
#include "collectors/collector.hpp"

namespace kerntop {

struct TabEntry {
  SpecPtr spec;
  std::unique_ptr<Collector> (*make)(Kernel& kernel);
};

// Every tab, in the order that users see them.
std::vector<TabEntry> registry(const Capture& capture);

}  // namespace kerntop
