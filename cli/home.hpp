#pragma once

namespace kerntop {

// The terminal's library reads descriptions from folders that the environment names, HOME among them. This
// takes those that do not answer out of the environment. Call before any thread starts.
void forget_hung_terminal_folders();

}  // namespace kerntop
