#pragma once

#include "findings/inquiry.hpp"

namespace kerntop {

// Completes a report whose findings are ranked. An all-clear is given only for what was seen.
void add_blind_and_headline(const Inquiry& inquiry, Report& report);

}  // namespace kerntop
