#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry resources_tab();
SpecPtr resources_spec();
std::unique_ptr<Collector> make_resources_collector(Kernel& kernel);

}  // namespace kerntop
