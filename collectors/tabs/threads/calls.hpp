#pragma once

#include <string>

#include "collectors/userspace/thread_probe.hpp"

namespace kerntop {

// What a system call's first argument is.
enum class Subject : uint8_t { other, descriptor, poll_list, futex, new_program };

// Such as "read", "running" or "stopped".
std::string activity_of(const ThreadState& thread);
// Of the call that it sleeps in.
Subject subject_of(const ThreadState& thread);

}  // namespace kerntop
