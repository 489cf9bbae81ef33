#pragma once

#include "collectors/userspace/runtimes/cpython/layouts.hpp"
#include "collectors/userspace/runtimes/runtime.hpp"

namespace kerntop::cpython {

// What does not change while the process lives.
struct Interpreter {
  int64_t minor = 0;
  uint64_t runtime = 0;  // the address of _PyRuntime
  uint64_t gil = 0;      // 0 until it has been found

  // Throws Failure.
  static Interpreter find(Process& process);
  // Throws Failure for a version that is not known.
  [[nodiscard]] const Layout& layout() const;
};

struct PythonThread {
  uint64_t state = 0;
  uint64_t pthread = 0;
  int32_t id = 0;
};

// Those of the main interpreter. `main_id` is the process's own id. Throws Failure.
std::vector<PythonThread> threads_of(Memory& memory, const Interpreter& interpreter, int32_t main_id);

// It has no symbol, but is known by its shape. 0 if nothing has that shape at present.
uint64_t find_gil(Memory& memory, const Interpreter& interpreter, const std::vector<PythonThread>& threads);
// Null if it is free.
const PythonThread* gil_holder(Memory& memory, uint64_t gil, const std::vector<PythonThread>& threads);

}  // namespace kerntop::cpython
