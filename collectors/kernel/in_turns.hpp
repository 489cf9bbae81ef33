#pragma once

#include "collectors/kernel/kernel.hpp"
#include "model/collector.hpp"

namespace kerntop {

using MakeCollector = std::function<std::unique_ptr<Collector>(Kernel&)>;

// For a collector whose hooks come and go only with itself, and which tells their cost by take_hook_ns().
// While the budget keeps them off, there is no such collector: the tab has what `stand_in` collects, as
// sampled, or else is degraded.
std::unique_ptr<Collector> in_turns(Kernel& kernel, SpecPtr spec, std::string events, MakeCollector make,
                                    MakeCollector stand_in = nullptr);

}  // namespace kerntop
