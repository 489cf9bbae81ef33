#pragma once

#include "model/filter.hpp"

namespace kerntop {

// A finding for each OOM kill that a tab has reported, as far as the filter admits its victim.
std::vector<Finding> oom_findings(const SnapshotPtr& tab, const Filter& filter);

}  // namespace kerntop
