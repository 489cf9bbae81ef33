#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "collectors/userspace/process/registers.hpp"

// What the job that names one process's code is asked, and what it answers.
namespace kerntop {

constexpr size_t kMostUserFrames = 64;
constexpr size_t kLongestSymbol = 256;
// Of stacks, and of variables.
constexpr size_t kMostPerJob = 1024;

// Demangled names, innermost first, or OBJECT+0xOFFSET where there is no symbol.
using UserFrames = std::vector<std::string>;

struct UserStack {
  int32_t tid = 0;  // whose stack to read from the process's memory, or 0 if `bytes` has it
  uint64_t runs = 0;
  bool asleep = false;  // so only a stack with this pc and sp will do
  Registers registers;
  std::string bytes;  // from registers.sp up
};

struct NameRequest {
  int32_t pid = 0;
  std::vector<UserStack> stacks;
  std::vector<uint64_t> variables;
};

struct NameAnswer {
  std::vector<UserFrames> stacks;
  std::vector<std::string> variables;
};

// Names are cut to kLongestSymbol.
void write_names(ByteWriter& writer, const std::vector<std::string>& names);
std::vector<std::string> read_names(ByteReader& reader, size_t most);

std::string encode_name_request(const NameRequest& request);
NameRequest decode_name_request(std::string_view bytes);
std::string encode_name_answer(const NameAnswer& answer);
// A parser that a file has subverted may have sent anything, so this throws Failure at whatever is beyond the
// limits, and unless there are as many results as were asked for.
NameAnswer decode_name_answer(std::string_view bytes, size_t stacks, size_t variables);

}  // namespace kerntop
