#pragma once

// libtracefs 1.6's header is not valid C++: its inline functions for histograms, which kerntop never calls,
// pass a number for an enum. This macro takes their arguments away.
#define tracefs_hist_command(instance, histogram, command) tracefs_hist_command_unused()
extern "C" {
#include <tracefs.h>
}
#undef tracefs_hist_command
