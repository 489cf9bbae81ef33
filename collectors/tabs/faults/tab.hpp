#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry faults_tab(const Capture& capture);
SpecPtr faults_spec();
std::unique_ptr<Collector> make_faults_collector(Kernel& kernel);

}  // namespace kerntop
