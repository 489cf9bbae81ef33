#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

// What each thread of the process that is being explained waits for, and where those that run spend their
// time.
TabEntry threads_tab();
SpecPtr threads_spec();
std::unique_ptr<Collector> make_threads_collector(Kernel& kernel);

}  // namespace kerntop
