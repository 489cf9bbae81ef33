#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

// The sockets of the process that is being explained, and what its epoll sets watch.
TabEntry connections_tab();
SpecPtr connections_spec();
std::unique_ptr<Collector> make_connections_collector(Kernel& kernel);

}  // namespace kerntop
