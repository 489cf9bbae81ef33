#pragma once

#include <string_view>

namespace kerntop {

// The errand that names one process's stacks and variables. It keeps kerntop's privileges, copies the stacks
// and opens the files. What is in them is parsed by its child, which has none.
void run_name_errand(std::string_view request_bytes, int socket);

}  // namespace kerntop
