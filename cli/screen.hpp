#pragma once

#include "cli/options.hpp"
#include "engine/library.hpp"
#include "tui/settings.hpp"

namespace kerntop {

TuiSettings tui_settings(const Options& options, Preferences preferences, const std::string& first_tab);

// Runs the TUI on this thread, and `produce` on another. When the user quits, it calls `end_source` and waits
// for `produce`. What that throws is thrown here, once the terminal has been given back.
void run_screen(LibraryFeed& feed, const TuiSettings& settings, const std::function<void()>& produce,
                const std::function<void()>& end_source);

}  // namespace kerntop
