#pragma once

#include "collectors/userspace/process/process.hpp"

namespace kerntop {

// The tables that Go's runtime keeps of its own program, which stripping leaves in place.
class GoProgram {
 public:
  struct Range {
    uint64_t start = 0;
    uint64_t end = 0;
  };

  // Null unless the mapping is of a file that Go has linked. Throws Failure if its tables make no sense.
  static std::unique_ptr<GoProgram> find(Process& process, const Mapping& mapping);

  // Such as "go1.24.2".
  [[nodiscard]] const std::string& version() const { return version_; }
  // The variables that start as zeros and may hold pointers.
  [[nodiscard]] Range zeroed_variables() const { return bss_; }
  // Such as "main.(*Ledger).post". Empty outside Go's code.
  const std::string& function_at(uint64_t address);

 private:
  GoProgram(Memory& memory, std::string version, uint64_t module);
  std::string look_up(uint64_t address);

  Memory& memory_;
  std::string version_;
  uint64_t names_ = 0;
  uint64_t functions_ = 0;
  uint64_t index_ = 0;
  uint64_t index_length_ = 0;
  Range text_;
  Range bss_;
  std::map<uint64_t, std::string> known_;
};

// The first address in the range at which `matches` holds for the next `Count` words, or 0.
template <size_t Count, typename Matches>
uint64_t find_words(Memory& memory, GoProgram::Range range, Matches matches) {
  using Words = std::array<uint64_t, Count>;
  constexpr uint64_t kBlockBytes = 16 << 10U;
  for (uint64_t start = range.start; start < range.end; start += kBlockBytes) {
    const std::string block =
        memory.read_all(start, std::min(kBlockBytes + sizeof(Words), range.end - start));
    for (size_t at = 0; at < kBlockBytes && at + sizeof(Words) <= block.size(); at += sizeof(uint64_t)) {
      if (matches(load<Words>(&block[at]))) return start + at;
    }
  }
  return 0;
}

}  // namespace kerntop
