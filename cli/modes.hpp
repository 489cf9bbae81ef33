#pragma once

#include "cli/options.hpp"

// The things that kerntop can be asked to do. Each returns the exit status, or throws.
namespace kerntop {

int run_live_batch(const Options& given);
int run_live_tui(const Options& options);
int run_check(const Options& options);
int run_file(const Options& options);
int start_background(const Options& options);
// --print and --stop.
int ask_background(const Options& options);

}  // namespace kerntop
