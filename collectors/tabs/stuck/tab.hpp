#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry stuck_tab(const Capture& capture);
SpecPtr stuck_spec();
std::unique_ptr<Collector> make_stuck_collector(Kernel& kernel);
Sentences stuck_sentences();
// "disk vda" for "[disk vda]".
std::string unbracketed(const std::string& name);

}  // namespace kerntop
