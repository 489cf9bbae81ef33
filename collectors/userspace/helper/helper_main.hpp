#pragma once

#include <optional>

namespace kerntop {

// The argv[0] under which kerntop's own program is its helper, and the name of all helper processes.
constexpr const char* kHelperName = "kt-helper";

// main() calls this first, and exits with the status if there is one.
std::optional<int> run_helper_if_asked(int argc, char** argv);
// Whether this program's main() has done so. No other program may be started as a helper.
bool can_be_helper();

}  // namespace kerntop
