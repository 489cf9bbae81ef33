#pragma once

#include "collectors/userspace/runtimes/cpython/layouts.hpp"
#include "collectors/userspace/runtimes/runtime.hpp"

namespace kerntop::cpython {

struct Frame {
  std::string function;
  std::string file;
  int64_t line = 0;
  uint64_t values = 0;  // where its stack of values begins
  size_t value_count = 0;

  // Such as "Cache.get (/srv/app/cache.py:12)".
  [[nodiscard]] std::string text() const;
};

// Reads the interpreter's objects. Each call throws Failure if what it is given is not what it should be.
class Objects {
 public:
  Objects(Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  // Innermost first. It ends early where a frame has changed meanwhile.
  std::vector<Frame> frames_of(uint64_t thread_state, size_t most);
  // Such as "_thread.lock".
  std::string type_of(uint64_t object);

 private:
  std::string text(uint64_t string);
  // Nothing for the frames that mark a call from C.
  std::optional<Frame> frame_at(uint64_t address);

  Memory& memory_;
  const Layout& layout_;
};

// The line of the instruction at that byte of a code object, counted from the object's first line.
int64_t line_offset(LineTable format, std::string_view table, int64_t instruction_byte);

}  // namespace kerntop::cpython
