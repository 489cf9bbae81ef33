#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/units.hpp"

// Work that may never end, such as a look at a mount that hangs.
namespace kerntop {

// A file that takes longer than this to look at is taken to be on a mount that hangs.
constexpr int64_t kFilePatienceNs = 1500 * kMillisecond;

// Does the work in a process of its own, named kt-reader, since a thread that hangs cannot be ended. Returns
// nothing if it takes longer than that. The work has no descriptor but standard input, and may take no lock
// that another thread could hold. Its Failure or UsageError is thrown here.
std::optional<std::string> within(int64_t patience_ns, const std::function<std::string()>& work);
// Likewise, all that a program prints. Its path is the first word, and it is given no environment.
std::optional<std::string> output_within(int64_t patience_ns, const std::vector<std::string>& command);

enum class PathKind { file_or_absent, other, hung };

PathKind look_at(const std::string& path);

}  // namespace kerntop
