#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// The job that reads a little of many processes' memory. It parses none of it.
namespace kerntop {

constexpr size_t kPieceBytes = 32;
constexpr size_t kCommandBytes = 256;

struct MemoryAsk {
  int32_t pid = 0;
  int32_t tid = 0;                  // any of its live threads
  std::vector<uint64_t> addresses;  // with none, the command line is asked for
};

// One record for each process that does not hang, in any order.
struct MemoryAnswer {
  int32_t pid = 0;
  int error = 0;                    // EAGAIN if its turn never came
  std::vector<std::string> pieces;  // each empty if it could not be read
};

std::string encode_memory_asks(std::span<const MemoryAsk> asks);
// Throws Failure.
MemoryAnswer decode_memory_answer(std::string_view record);

}  // namespace kerntop
