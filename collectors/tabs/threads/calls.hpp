#pragma once

#include <string>

#include "collectors/kernel/system_calls.hpp"
#include "collectors/userspace/thread_probe.hpp"

namespace kerntop {

// What a system call's first argument is.
using Subject = KnownCall::Argument;

// Such as "read", "running" or "stopped".
std::string activity_of(const ThreadState& thread);
// Of the call that it sleeps in.
Subject subject_of(const ThreadState& thread);

}  // namespace kerntop
