#pragma once

#include <fmt/core.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <functional>
#include <future>

#include "tests/guest/workload_support.hpp"

namespace workload {

using Step = std::function<void()>;

[[noreturn, gnu::noinline]] inline void keep_for_ever() {
  for (;;) pause();
}

inline void announce(int owner, int victim = getpid()) {
  say(fmt::format(R"({{"pid":{},"owner":{}}})", victim, owner));
  await_line();
}

// Returns once the child has taken the first step. It dies with this process.
inline int in_child(const char* name, const Step& first, const Step& then = keep_for_ever) {
  std::array<int, 2> ready{};
  must(pipe(ready.data()));
  const int parent = getpid();
  const int child = must(fork());
  char byte = 0;
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(0);
    prctl(PR_SET_NAME, name);
    first();
    must(write(ready[1], &byte, 1));
    then();
    keep_for_ever();
  }
  close(ready[1]);
  must(read(ready[0], &byte, 1));
  close(ready[0]);
  return child;
}

inline int in_thread(const Step& first, const Step& then = keep_for_ever) {
  std::promise<int> tid;
  std::future<int> ready = tid.get_future();
  std::thread([tid = std::move(tid), first, then]() mutable {
    first();
    tid.set_value(gettid());
    then();
    keep_for_ever();
  }).detach();
  return ready.get();
}

inline int open_for_locking(const std::string& path) {
  return must(open(path.c_str(), O_RDWR | O_CREAT, 0600));
}
inline void take_flock(const std::string& path) { must(flock(open_for_locking(path), LOCK_EX)); }

// A child takes something, and then this process tries to.
inline void behind_child(const Step& take) {
  announce(in_child("holder", take));
  take();
}

inline void behind_thread(const Step& take) {
  announce(in_thread(take));
  take();
}

inline Step special_mutex(const std::function<void(pthread_mutexattr_t*)>& choose) {
  auto* mutex = static_cast<pthread_mutex_t*>(
      mmap(nullptr, 64, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  choose(&attributes);
  pthread_mutex_init(mutex, &attributes);
  return [mutex] { pthread_mutex_lock(mutex); };
}

inline void flood(int channel) {
  for (const std::string block(4096, 'x');;) must(write(channel, block.data(), block.size()));
}

Workloads user_lock_hangs();
Workloads peer_hangs();

}  // namespace workload
