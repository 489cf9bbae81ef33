#pragma once

#include "model/label.hpp"

namespace kerntop {

// The name that people know a block device by: vg0/data, where the kernel says dm-3.
inline const std::string& usual_name(const Label& device) {
  const std::string& alias = device.text("alias");
  return alias.empty() ? device.name : alias;
}

}  // namespace kerntop
