#pragma once

#include "collectors/userspace/process/live_memory.hpp"
#include "collectors/userspace/process/process.hpp"

namespace kerntop {

// No descriptor if there is no such file, or it may not be had.
using OpenFile = std::function<Fd(const FileRequest&)>;

// A running process, read through the descriptors that `open_file` gives. A page that it has not mapped in is
// read from its file or its shared memory, or else is zeros. Null if the process has ended.
std::unique_ptr<Process> open_live_process(OpenFile open_file);

}  // namespace kerntop
