#include "collectors/machine/memory_parts.hpp"

#include <algorithm>
#include <numeric>

#include "base/handles.hpp"

namespace kerntop {

Value meminfo_bytes(const std::string& meminfo, std::string_view key) {
  return number_after(meminfo, key).value_or(0) * 1024;
}

Value socket_figure(const std::string& sockstat, std::string_view protocol, std::string_view name) {
  const size_t at = sockstat.find(name, sockstat.find(protocol));
  return at != std::string::npos ? number_after(std::string_view(sockstat).substr(at), name).value_or(0) : 0;
}

MemoryParts::MemoryParts(const std::string& meminfo, const std::string& sockstat, const QueuedBytes& queued)
    : total_(meminfo_bytes(meminfo, "MemTotal:")) {
  const auto bytes = [&](std::string_view key) { return meminfo_bytes(meminfo, key); };
  bytes_[kProcesses] = bytes("AnonPages:");
  bytes_[kPageCache] = std::max<Value>(bytes("Buffers:") + bytes("Cached:") - bytes("Shmem:"), 0);
  bytes_[kShared] = bytes("Shmem:");
  bytes_[kSlab] = bytes("Slab:");
  bytes_[kPageTables] = bytes("PageTables:") + bytes("SecPageTables:");
  bytes_[kHugePages] = bytes("Hugetlb:");
  // Kernel stacks are a part of vmalloc, except on kernels that are built otherwise.
  bytes_[kOtherKernel] =
      std::max(bytes("VmallocUsed:"), bytes("KernelStack:")) + bytes("Percpu:") + bytes("Zswap:");
  bytes_[kFreePages] = bytes("MemFree:");

  const Value rest = total_ - std::accumulate(bytes_.begin(), bytes_.end(), Value{0});
  if (rest < 0) {
    // The kernel's counters are read one after another, and a page can be in two of them.
    *std::ranges::max_element(bytes_) += rest;
    return;
  }
  // /proc/meminfo has no line for these pages. Small packets are in the slab instead, and count there.
  const Value of_protocols =
      (socket_figure(sockstat, "TCP:", "mem ") + socket_figure(sockstat, "UDP:", "mem ")) * page_bytes();
  bytes_[kSocketsAndPipes] = std::min(rest, queued.pipes + std::max<Value>(queued.sockets, of_protocols));
  bytes_[kUnaccounted] = rest - bytes_[kSocketsAndPipes];
}

}  // namespace kerntop
