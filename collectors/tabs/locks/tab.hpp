#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry locks_tab(const Capture& capture);
SpecPtr locks_spec(bool with_holds);
std::unique_ptr<Collector> make_locks_collector(Kernel& kernel);

}  // namespace kerntop
