#pragma once

#include "model/filter.hpp"

namespace kerntop {

// One sentence on the largest stall in the frame, its victim and the evidence that the other tabs hold.
// Raw bytes. Empty where `why` was not collected.
std::string headline(const Frame& frame, const Filter& filter);

}  // namespace kerntop
