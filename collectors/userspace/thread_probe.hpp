#pragma once

#include <map>
#include <mutex>
#include <unordered_set>

#include "bpf/waits/user_threads.h"
#include "collectors/loading/bpf_object.hpp"
#include "collectors/userspace/process/registers.hpp"
#include "model/label.hpp"

struct user_threads_bpf;

namespace kerntop {

class BpfTasks;
class Kernel;

// A thread at one moment. Of one that is on a CPU, the registers, the call and the stack are not known.
struct ThreadState {
  Task task;
  uint64_t runs = 0;  // the same for as long as it stays off the CPUs
  int64_t run_ns = 0;
  char state = 0;  // as in user_thread
  bool on_cpu = false;
  Registers registers;
  std::optional<SystemCall> call;
  kernel_stack stack{};
};

// Looks at threads from the kernel's side, which takes no lock of theirs. Safe to use from any thread.
class ThreadProbe {
 public:
  explicit ThreadProbe(Kernel& kernel);
  ThreadProbe(const ThreadProbe&) = delete;
  ThreadProbe& operator=(const ThreadProbe&) = delete;
  ~ThreadProbe();

  // Those that still exist, in any order, without kernel stacks.
  std::vector<ThreadState> threads(std::span<const LabelPtr> wanted);
  std::vector<ThreadState> threads_of(uint64_t process_key, bool with_kernel_stacks);
  // Those of the descriptors that are sockets.
  std::map<int, user_socket> sockets(uint64_t process_key, std::span<const int> fds);

 private:
  std::vector<ThreadState> list(uint64_t process_key, bool with_kernel_stacks);

  BpfTasks& tasks_;
  std::mutex mutex_;
  std::unique_ptr<Bpf<user_threads_bpf>> bpf_;
  std::optional<TaskIterator> threads_;
  std::optional<TaskIterator> sockets_;
  std::unordered_set<uint64_t> wanted_;  // the keys in the program's map
};

}  // namespace kerntop
