#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry net_tab(const Capture& capture);
SpecPtr net_spec();
std::unique_ptr<Collector> make_net_collector(Kernel& kernel);

}  // namespace kerntop
