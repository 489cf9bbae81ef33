#pragma once

#include <algorithm>
#include <span>

#include "bpf/common/system_calls.h"
#include "collectors/userspace/process/process.hpp"
#include "collectors/userspace/runtimes/reading.hpp"

namespace kerntop {

// What the kernel knows a process by.
struct ProgramNames {
  std::string_view process;
  std::string_view file;    // of its program, without the folder; empty until that has been looked up
  std::string_view thread;  // of any one of its threads
};

// What the kernel knows of one thread.
struct ThreadSigns {
  std::string_view name;
  bool sleeps_long = false;  // and has not been looked into in this sleep
  bool wakes_often = false;
  bool is_busy = false;
  // These are known only for a thread that is worth a look.
  sleep_class sleep = SLEEP_IDLE;
  bool ignores_its_socket = false;  // its process has one, and the epoll set that it waits in lacks it
};

// All that is particular to one runtime. Only `read` runs in the helper, and only it touches the process.
struct Runtime {
  std::string_view name;
  bool (*recognises)(const ProgramNames& names);
  bool (*is_worth_a_look)(const ThreadSigns& signs);
  // Whether it may be waiting for one of the runtime's locks. A process without such a thread is not read.
  bool (*may_wait)(const ThreadSigns& signs);
  // Throws Failure, with the reason.
  Reading (*read)(const RuntimeRequest& request, const OpenProcess& open_process);
  // A read-only command that shows the same as a reading of that process.
  std::string (*confirm)(int32_t pid);
  // The children of one process share their locks, and are read together.
  bool is_a_family = false;
};

namespace runtimes {
#define KERNTOP_RUNTIME(name) extern const Runtime name;
#include "collectors/userspace/runtimes/runtimes.def"
#undef KERNTOP_RUNTIME
}  // namespace runtimes

std::span<const Runtime* const> all_runtimes();

// For readers.

// A plain structure as a reader's memo, and back. Nothing if the memo is not of that size.
template <typename Memo>
std::string to_memo(const Memo& memo) {
  return {reinterpret_cast<const char*>(&memo), sizeof memo};
}
template <typename Memo>
std::optional<Memo> from_memo(const std::string& memo) {
  return memo.size() == sizeof(Memo) ? std::optional(load<Memo>(memo.data())) : std::nullopt;
}

// The result of a read, or `otherwise` if what it walks through has been freed or changed meanwhile.
template <typename Read, typename Result = std::invoke_result_t<Read>>
Result unless_torn(Read read, Result otherwise = {}) {
  try {
    return read();
  } catch (const Failure&) {
    return otherwise;
  }
}

}  // namespace kerntop
