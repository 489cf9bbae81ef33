#include "collectors/userspace/process/live_memory.hpp"

#include <unistd.h>

namespace kerntop {
namespace {

std::string read_at(const Fd& file, uint64_t offset, size_t bytes) {
  std::string found(bytes, '\0');
  const ssize_t count = pread(file.get(), found.data(), bytes, static_cast<off_t>(offset));
  found.resize(static_cast<size_t>(std::max<ssize_t>(count, 0)));
  return found;
}

}  // namespace

std::string LiveMemory::fetch(uint64_t address, size_t bytes) {
  constexpr size_t kEntryBytes = sizeof(uint64_t);
  const auto page = static_cast<uint64_t>(page_bytes());
  const uint64_t first = address / page;
  const uint64_t last = (address + bytes - 1) / page;
  const std::string entries = read_at(page_map_, first * kEntryBytes, (last - first + 1) * kEntryBytes);
  const uint64_t end = std::min(address + bytes, (first + entries.size() / kEntryBytes) * page);
  // The two highest bits say that the page is in memory, or in swap.
  const auto is_there = [&](uint64_t at) {
    return load<uint64_t>(&entries[(at / page - first) * kEntryBytes]) >> 62U != 0;
  };

  std::string copy;
  for (uint64_t from = address; from < end; from = address + copy.size()) {
    uint64_t to = from;
    while (to < end && is_there(to) == is_there(from)) to = std::min(end, (to / page + 1) * page);
    std::string piece;
    if (is_there(from)) {
      piece = read_at(memory_, from, to - from);
    } else if (read_absent_) {
      piece = read_absent_(from, to - from);
    }
    if (piece.empty()) break;
    copy += piece;
  }
  return copy;
}

std::string FileMemory::fetch(uint64_t offset, size_t bytes) { return read_at(file_, offset, bytes); }

}  // namespace kerntop
