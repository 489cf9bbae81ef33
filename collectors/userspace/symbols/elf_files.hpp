#pragma once

#include <libelf.h>

#include "collectors/userspace/process/process.hpp"

namespace kerntop {

struct Extent {
  uint64_t low;
  uint64_t high;
};

// Where the object lies in the process, if `code` is its code. `origin` is a mapping of its file: `code`
// itself, unless that is a copy.
std::optional<Extent> extent_of(Process& process, Elf* elf, const Mapping& code, const Mapping& origin);
bool has_section(Elf* elf, std::string_view wanted);

std::string hex_of(const void* bytes, ssize_t count);
// In hexadecimal, or empty.
std::string build_id_of(const Fd& file);
// CRC-32, which is all that ties a debug file to an object without a build id.
std::optional<uint32_t> checksum_of(const Fd& file);

}  // namespace kerntop
