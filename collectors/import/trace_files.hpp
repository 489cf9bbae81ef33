#pragma once

#include "base/input.hpp"

namespace kerntop {

class TraceReplay;

enum class FileKind { recording, perf_data, trace_dat };

// Goes by the first bytes. Throws Failure for an empty or foreign file.
FileKind identify(Input& input);

// Each reads a whole file into the replay, or throws Failure.
void read_perf_data(Input& input, TraceReplay& replay);
void read_trace_dat(const std::string& path, TraceReplay& replay);

}  // namespace kerntop
