#pragma once

#include "collectors/userspace/process/process.hpp"
#include "collectors/userspace/symbols/name_messages.hpp"

namespace kerntop {

// Unwinds the stacks, and names their frames and the variables.
NameAnswer unwind_and_name(const NameRequest& request, Process& process);
// The same as a ProcessParser.
std::string parse_names(std::string_view request, const OpenProcess& open_process);

}  // namespace kerntop
