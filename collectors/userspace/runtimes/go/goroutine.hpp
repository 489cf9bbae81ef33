#pragma once

#include "collectors/userspace/runtimes/go/layouts.hpp"
#include "collectors/userspace/runtimes/go/messages.hpp"
#include "collectors/userspace/symbols/go_program.hpp"

namespace kerntop {

// Tells what single goroutines of one process do.
class GoroutineReader {
 public:
  // Throws Failure if the program's version is not known.
  GoroutineReader(Memory& memory, GoProgram& program, const GoRequest& request)
      : memory_(memory), program_(program), layout_(go_layout(program.version())), request_(request) {}

  // The id of the goroutine whose g is there, or 0 if there is none.
  uint64_t id_at(uint64_t address);
  // A group of one. Nothing if it has ended, or is one of the runtime's own. Its lock is 0 if that was not
  // found.
  std::optional<GoroutineGroup> read(uint64_t address);

 private:
  struct Frame {
    const std::string* function;
    uint64_t frame_pointer;
  };
  using Frames = std::vector<Frame>;
  // A function saves its arguments in its caller's frame.
  enum class Reach { locals, arguments_too };

  std::string read_stack(Memory& copy, uint64_t address, size_t bytes);
  Frames walk(std::string_view g, Memory& stack);
  std::vector<uint64_t> words_near(const Frames& frames, std::string_view function, Reach reach,
                                   Memory& stack);
  uint64_t semaphore_of(uint64_t address, const std::vector<uint64_t>& locals);
  [[nodiscard]] int64_t age_by(const std::vector<uint64_t>& times) const;
  std::optional<GoroutineGroup> read_parked(uint64_t address, std::string_view g);

  Memory& memory_;
  GoProgram& program_;
  const GoLayout& layout_;
  GoRequest request_;
};

}  // namespace kerntop
