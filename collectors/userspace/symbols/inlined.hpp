#pragma once

#include <elfutils/libdwfl.h>

#include <map>

#include "collectors/userspace/symbols/name_messages.hpp"

namespace kerntop {

// Addresses in code, each with the functions that it is in, innermost first.
using AddressFrames = std::map<uint64_t, UserFrames>;

// Puts the functions that were inlined there in front of each address's frames, if the module has debug
// information that is cheap to read. `debug_file` is the file that holds it.
void add_inlined_functions(Dwfl_Module* module, Elf* debug_file, AddressFrames& frames);

}  // namespace kerntop
