#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

// Every tab, in the order that users see them.
std::vector<TabEntry> registry(const Capture& capture);
// Their specs, with every column that an option can add.
const std::vector<SpecPtr>& known_specs();

}  // namespace kerntop
