#pragma once

#include "collectors/userspace/name_messages.hpp"
#include "collectors/userspace/target_files.hpp"

namespace kerntop {

// Unwinds the stacks, which have all been copied, and names their frames and the variables.
NameAnswer unwind_and_name(const NameRequest& request, const Mappings& mappings, const OpenFile& open_file);

}  // namespace kerntop
