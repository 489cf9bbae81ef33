#pragma once

#include <bpf/btf.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>

namespace kerntop {

// A member of one of the kernel's structures, which an object's programs read or ask about.
struct FieldUse {
  uint32_t type_id = 0;
  uint32_t member = 0;
  std::set<std::string> sections;  // of those programs; ".text" stands for any
};

// By names such as "task_struct.pid", from the object's relocations. Those that `kernel` lacks are left out.
std::map<std::string, FieldUse> fields_used(std::string_view elf, const btf* own, const btf* kernel);

}  // namespace kerntop
