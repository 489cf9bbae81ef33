#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry memory_tab(const Capture& capture);
SpecPtr memory_spec();
std::unique_ptr<Collector> make_memory_collector(Kernel& kernel);

}  // namespace kerntop
