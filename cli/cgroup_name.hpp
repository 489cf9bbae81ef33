#pragma once

#include "model/snapshot.hpp"

// What --cgroup means. A path that does not begin with a slash may also be the last part of one cgroup's
// path, such as web.service, or web for short. Both return the filter's list, and throw UsageError if it is
// that of several.
namespace kerntop {

std::string live_cgroups(const std::vector<std::string>& typed);
std::string recorded_cgroups(const std::vector<std::string>& typed, const Frame& frame);

}  // namespace kerntop
