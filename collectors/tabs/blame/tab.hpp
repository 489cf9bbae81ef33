#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry blame_tab(const Capture& capture);
SpecPtr blame_spec();
std::unique_ptr<Collector> make_blame_collector(Kernel& kernel);

}  // namespace kerntop
