#pragma once

#include "cli/options.hpp"
#include "engine/library.hpp"
#include "tui/settings.hpp"

namespace kerntop {

TuiSettings tui_settings(const Options& options, Preferences preferences, const std::string& first_tab);

// Runs the TUI on this thread, and `produce` on another. When the TUI ends, it tells any failure of that,
// gives `end_source` the exit status, waits for `produce`, and returns the status. If only `produce` failed,
// what it threw is thrown here.
int run_screen(LibraryFeed& feed, const TuiSettings& settings, const std::function<void()>& produce,
               const std::function<void(int)>& end_source);

}  // namespace kerntop
