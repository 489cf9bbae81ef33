#pragma once

#include "findings/inquiry.hpp"

namespace kerntop::rules {

// Each gives what is wrong with the tasks that the filter admits, and is a function of the inquiry alone.
#define FINDING_RULE(name) std::vector<Finding> name(const Inquiry& inquiry);
#include "findings/rules.def"
#undef FINDING_RULE

}  // namespace kerntop::rules
