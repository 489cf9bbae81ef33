#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry stuck_tab(const Capture& capture);
SpecPtr stuck_spec();
std::unique_ptr<Collector> make_stuck_collector(Kernel& kernel);

}  // namespace kerntop
