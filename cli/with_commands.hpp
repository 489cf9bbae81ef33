#pragma once

#include "model/collector.hpp"

namespace kerntop {

class Kernel;

// The same collector, whose processes also have their command lines.
std::unique_ptr<Collector> with_commands(std::unique_ptr<Collector> collector, Kernel& kernel, bool masked);

}  // namespace kerntop
