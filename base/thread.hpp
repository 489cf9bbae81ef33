#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <thread>

namespace kerntop {

// Starts a thread named kt-NAME. Throws Failure, with the limit that is in the way. `work` must not throw.
std::thread start_thread(const std::string& name, std::function<void()> work);
// Why fork() or pthread_create() gave that errno, with the limit and the remedy.
std::string task_error_text(int error);
// The CPU time of the calling thread.
int64_t thread_cpu_ns();

}  // namespace kerntop
