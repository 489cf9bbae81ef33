#pragma once

#include <cstdint>
#include <string_view>

namespace kerntop {

// Where some releases of Go keep the members of runtime.g and runtime.sudog, on 64-bit machines.
struct GoLayout {
  // These have never moved.
  static constexpr size_t kStackEnd = 8;
  static constexpr size_t kStackPointer = 56;
  static constexpr size_t kProgramCounter = 64;
  static constexpr size_t kSelf = 72;
  // As much of a g as is read. It takes in a count of the times that the goroutine has run.
  static constexpr size_t kBytes = 208;

  int first_release;  // 18 is Go 1.18
  int last_release;
  size_t frame_pointer;
  size_t status;
  size_t id;
  size_t wait_since;
  size_t semaphore;  // in a sudog
};

// For a version such as "go1.24.2". Throws Failure at one that is not known.
const GoLayout& go_layout(std::string_view version);

}  // namespace kerntop
