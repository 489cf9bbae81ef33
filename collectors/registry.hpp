#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

// Every tab, in the order that users see them.
std::vector<TabEntry> registry(const Capture& capture);
// The tabs that only the findings' rules read.
std::vector<TabEntry> tabs_for_findings(const Capture& capture);
// The specs of both, with every column that an option can add.
const std::vector<SpecPtr>& known_specs();
// Those of the tabs that users see.
std::vector<SpecPtr> shown_specs();

}  // namespace kerntop
