#pragma once

#include "base/safe_path.hpp"

namespace kerntop {

// Throws Failure if a report must not be written there: to a disk or another device that is no terminal, to a
// setting of the kernel's, or over a file that is not text. It opens no device to find out.
void refuse_if_precious(const SafePath& path);

}  // namespace kerntop
