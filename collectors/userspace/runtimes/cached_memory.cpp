#include "collectors/userspace/runtimes/cached_memory.hpp"

namespace kerntop {

std::string CachedMemory::fetch(uint64_t address, size_t bytes) {
  // It divides every size of page, so a block can be read whole or not at all.
  constexpr uint64_t kBlockBytes = 1024;
  std::string found;
  while (found.size() < bytes) {
    const uint64_t at = address + found.size();
    const auto [block, is_new] = blocks_.try_emplace(at / kBlockBytes);
    if (is_new) block->second = source_.read(at - at % kBlockBytes, kBlockBytes);
    if (block->second.size() <= at % kBlockBytes) break;
    found.append(block->second, at % kBlockBytes, bytes - found.size());
  }
  return found;
}

}  // namespace kerntop
