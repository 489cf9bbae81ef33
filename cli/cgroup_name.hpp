#pragma once

#include "model/snapshot.hpp"

// What --cgroup means. A path that does not begin with a slash may also be the last part of one cgroup's
// path, such as web.service. Both throw UsageError if it is that of several.
namespace kerntop {

std::string live_cgroup(const std::string& typed);
std::string recorded_cgroup(const std::string& typed, const Frame& frame);

}  // namespace kerntop
