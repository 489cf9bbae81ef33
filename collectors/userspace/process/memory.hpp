#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "base/bytes.hpp"

namespace kerntop {

// Bytes of another process, or of one of its files, by address. They may change or be garbage, so every read
// is charged to a budget, which ends any walk.
class Memory {
 public:
  static constexpr size_t kDefaultBudgetBytes = size_t{64} << 20U;
  // What the smallest read is charged, so that the budget bounds system calls too.
  static constexpr size_t kLeastChargeBytes = 128;

  Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;
  virtual ~Memory() = default;

  // As much as can be read from the address on. Nothing once the budget is spent.
  std::string read(uint64_t address, size_t bytes);
  // All of it. Throws Failure.
  std::string read_all(uint64_t address, size_t bytes);
  template <typename T>
  std::optional<T> try_get(uint64_t address) {
    const std::string bytes = read(address, sizeof(T));
    return bytes.size() == sizeof(T) ? std::optional(load<T>(bytes.data())) : std::nullopt;
  }
  // Throws Failure.
  template <typename T = uint64_t>
  T get(uint64_t address) {
    return load<T>(read_all(address, sizeof(T)).data());
  }
  // Up to its NUL, and cut after `most` bytes.
  std::string c_string(uint64_t address, size_t most);

  void set_budget(size_t bytes) { budget_bytes_ = bytes; }
  [[nodiscard]] bool is_spent() const { return budget_bytes_ == 0; }

 private:
  // The range is not empty, and ends below 2^63.
  virtual std::string fetch(uint64_t address, size_t bytes) = 0;

  size_t budget_bytes_ = kDefaultBudgetBytes;
};

// Runs of bytes by their addresses, none touching another.
using ByteRuns = std::map<uint64_t, std::string>;

// Newer bytes replace older ones.
void add_run(ByteRuns& runs, uint64_t address, std::string_view bytes);

// Memory of which only some runs are known, such as a copied stack or a capture. They must outlive it.
class CopiedMemory : public Memory {
 public:
  explicit CopiedMemory(const ByteRuns& runs) : runs_(runs) {}

 private:
  std::string fetch(uint64_t address, size_t bytes) override;

  const ByteRuns& runs_;
};

}  // namespace kerntop
