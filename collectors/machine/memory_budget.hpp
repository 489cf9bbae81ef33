#pragma once

#include <cstddef>
#include <cstdint>

namespace kerntop {

// How kerntop fits into the memory that is left: it takes a quarter at most or, if its core needs more, up to
// half. Tables, buffers and history shrink first, and then tabs that stream are left out.
struct MemoryBudget {
  static constexpr int64_t kMebibyte = 1 << 20U;
  // The program, the kernel's types and symbols, the verifier's work, and the smallest tables and rings.
  static constexpr int64_t kCoreBytes = 32 * kMebibyte;
  static constexpr int64_t kBytesPerThread = 4096;
  // With less than this left, no tab starts, and those that stream stop.
  static constexpr int64_t kLowWaterBytes = 16 * kMebibyte;

  struct Wishes {
    int64_t cpus = 1;
    int64_t threads = 0;
    size_t table_entries = 0;
    int64_t buffer_bytes = 0;  // for each CPU
    size_t trace_buffers = 0;  // that the tabs may ask for
    size_t history_bytes = 0;
  };

  static MemoryBudget fit(const Wishes& wishes, int64_t left_bytes);
  // What the kernel takes for a new trace buffer, for a moment, before its size can be set.
  static int64_t new_buffer_bytes(int64_t cpus) { return cpus * 3 * kMebibyte / 2; }
  // A history of more than ten minutes gives way to what kerntop needs for the machine's threads.
  [[nodiscard]] size_t long_history_bytes(int64_t threads) const;

  int64_t core_bytes = 0;
  bool core_fits = false;
  bool streaming_fits = false;
  size_t table_entries = 0;
  size_t ring_bytes = 0;  // the most for each
  int64_t buffer_bytes = 0;
  size_t history_bytes = 0;
  bool shrunk = false;  // tables or buffers are smaller than was wished
};

}  // namespace kerntop
