#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

// The sockets that are in trouble, for the findings.
TabEntry sockets_tab();
SpecPtr sockets_spec();
std::unique_ptr<Collector> make_sockets_collector(Kernel& kernel);

}  // namespace kerntop
