#pragma once

#include <unordered_map>

#include "collectors/userspace/process/memory.hpp"

namespace kerntop {

// Spares a walk over small, neighbouring objects most of its system calls. It shows memory as it was when
// first read.
class CachedMemory : public Memory {
 public:
  explicit CachedMemory(Memory& source) : source_(source) {}

  // So that a second look is a new one.
  void forget() { blocks_.clear(); }

 private:
  std::string fetch(uint64_t address, size_t bytes) override;

  Memory& source_;
  std::unordered_map<uint64_t, std::string> blocks_;
};

}  // namespace kerntop
