#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry sched_tab(const Capture& capture);
SpecPtr sched_spec();
std::unique_ptr<Collector> make_sched_collector(Kernel& kernel);

}  // namespace kerntop
