#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry runtimes_tab();
SpecPtr runtimes_spec();

}  // namespace kerntop
