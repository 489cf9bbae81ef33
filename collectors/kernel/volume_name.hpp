#pragma once

#include <string>
#include <string_view>

namespace kerntop {

// What people call a device-mapper device that has this name and uuid. LVM makes "my-vg/data" into
// "my--vg-data", and adds "-tpool" or the like for a volume's inner layers.
inline std::string volume_name(std::string_view name, std::string_view uuid) {
  if (!uuid.starts_with("LVM-")) return std::string(name);
  std::string words;
  bool in_group = true;
  for (size_t index = 0; index < name.size(); ++index) {
    if (name[index] != '-') {
      words += name[index];
    } else if (name.substr(index).starts_with("--")) {
      words += name[index++];
    } else {
      words += in_group ? '/' : '-';
      in_group = false;
    }
  }
  return words;
}

}  // namespace kerntop
