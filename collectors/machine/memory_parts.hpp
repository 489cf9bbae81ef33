#pragma once

#include <array>
#include <atomic>
#include <string>
#include <string_view>

#include "base/units.hpp"

namespace kerntop {

// What the queues of all pipes and sockets hold. Only a walk over the descriptors tells, so this is a part of
// the kernel, which stays 0 until there has been one.
struct QueuedBytes {
  std::atomic<Value> pipes{0};
  std::atomic<Value> sockets{0};
};

// Where all of the machine's memory is. The parts add up to MemTotal.
class MemoryParts {
 public:
  enum Part : size_t {
    kProcesses,
    kPageCache,
    kShared,
    kSlab,
    kSocketsAndPipes,
    kPageTables,
    kHugePages,
    kOtherKernel,
    kFreePages,
    kUnaccounted,
    kParts
  };
  static constexpr std::array<std::string_view, kParts> kIds{
      "processes",   "page_cache", "shared",       "slab", "sockets_and_pipes",
      "page_tables", "huge_pages", "other_kernel", "free", "unaccounted"};

  // From the texts of /proc/meminfo and /proc/net/sockstat.
  MemoryParts(const std::string& meminfo, const std::string& sockstat, const QueuedBytes& queued);

  [[nodiscard]] Value operator[](size_t part) const { return bytes_.at(part); }
  // 0 if /proc/meminfo could not be read.
  [[nodiscard]] Value total() const { return total_; }

 private:
  std::array<Value, kParts> bytes_{};
  Value total_;
};

// In bytes, or 0 if the kernel lacks it. `key` is such as "Slab:".
Value meminfo_bytes(const std::string& meminfo, std::string_view key);
// From /proc/net/sockstat, given such as "TCP:" and "mem ", or 0.
Value socket_figure(const std::string& sockstat, std::string_view protocol, std::string_view name);

}  // namespace kerntop
