#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry why_tab(const Capture& capture);
SpecPtr why_spec();
std::unique_ptr<Collector> make_why_collector(Kernel& kernel);

}  // namespace kerntop
