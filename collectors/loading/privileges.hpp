#pragma once

#include <string>

namespace kerntop {

bool has_capability(int capability);
// What is missing for loading tracing programs, with the remedy; empty if nothing is.
std::string missing_bpf_privileges();
// Says so if the kernel is locked down against tracing; otherwise empty.
std::string lockdown_reason();

}  // namespace kerntop
