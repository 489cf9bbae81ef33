#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

// All that depends on the processor. Both layouts compile everywhere, so that either can be tested.
namespace kerntop {

enum class Machine : uint8_t { x86_64, arm64 };

#if defined(__aarch64__)
constexpr Machine kOwnMachine = Machine::arm64;
#else
constexpr Machine kOwnMachine = Machine::x86_64;
#endif

// A thread's registers in user space.
struct Registers {
  std::array<uint64_t, 32> numbered{};  // by their DWARF numbers
  uint64_t pc = 0;                      // 0 if there are none
  uint64_t sp = 0;                      // 0 for a 32-bit program, which is not unwound

  bool operator==(const Registers&) const = default;
};

struct SystemCall {
  int number = 0;
  bool of_32_bits = false;
  std::array<uint64_t, 3> arguments{};
};

constexpr unsigned numbered_registers(Machine machine = kOwnMachine) {
  return machine == Machine::arm64 ? 32 : 16;
}

// From the words of a struct pt_regs.
Registers saved_registers(std::span<const uint64_t> words, Machine machine = kOwnMachine);
// Nothing if the thread entered the kernel by a fault or an interrupt.
std::optional<SystemCall> saved_call(std::span<const uint64_t> words, Machine machine = kOwnMachine);

// The registers to ask a perf event for, and what it then gives.
constexpr uint64_t sampled_register_mask(Machine machine = kOwnMachine) {
  return machine == Machine::arm64 ? 0x1'ffff'ffff : 0xff'01ff;
}
Registers sampled_registers(std::span<const uint64_t> words, Machine machine = kOwnMachine);

}  // namespace kerntop
