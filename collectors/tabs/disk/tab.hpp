#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry disk_tab(const Capture& capture);
SpecPtr disk_spec();
std::unique_ptr<Collector> make_disk_collector(Kernel& kernel);

}  // namespace kerntop
