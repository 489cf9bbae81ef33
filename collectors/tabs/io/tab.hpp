#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry io_tab(const Capture& capture);
SpecPtr io_spec(bool with_files);
std::unique_ptr<Collector> make_counted_io_collector(Kernel& kernel);
std::unique_ptr<Collector> make_io_collector(Kernel& kernel);
std::unique_ptr<Collector> make_bpf_io_collector(Kernel& kernel);

}  // namespace kerntop
