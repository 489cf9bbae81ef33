#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace kerntop {

// Addresses, each with its name or an empty one.
using AddressNames = std::map<uint64_t, std::string>;

// Demangles C++ and both of Rust's schemes, and drops a symbol's version.
std::string readable_symbol(std::string_view symbol);
// Whether the first of two names for one address is the one that a programmer would know.
bool is_better_alias(std::string_view one, std::string_view other);
// Names the addresses that lines of the form START SIZE NAME cover. A later line wins, since JITs reuse
// memory.
void read_perf_map(int file, AddressNames& names);

}  // namespace kerntop
