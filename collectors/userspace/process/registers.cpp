#include "collectors/userspace/process/registers.hpp"

#include <algorithm>

namespace kerntop {
namespace {

// Where rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15 and rip are, among some words.
using X86Layout = std::array<uint8_t, 17>;

Registers x86_registers(std::span<const uint64_t> words, const X86Layout& layout) {
  Registers registers;
  for (size_t number = 0; number < 16; ++number) registers.numbered.at(number) = words[layout.at(number)];
  registers.sp = registers.numbered[7];
  registers.pc = words[layout.back()];
  return registers;
}

// x0 to x30, sp and pc, in both pt_regs and samples.
Registers arm_registers(std::span<const uint64_t> words) {
  Registers registers;
  std::copy_n(words.begin(), registers.numbered.size(), registers.numbered.begin());
  registers.sp = words[31];
  registers.pc = words[32];
  return registers;
}

bool runs_32_bits(std::span<const uint64_t> words, Machine machine) {
  constexpr uint64_t kArmStateBit = 0x10;
  constexpr uint16_t kX86CodeSegment = 0x23;
  return machine == Machine::arm64 ? (words[33] & kArmStateBit) != 0
                                   : static_cast<uint16_t>(words[17]) == kX86CodeSegment;
}

}  // namespace

Registers saved_registers(std::span<const uint64_t> words, Machine machine) {
  const Registers registers =
      machine == Machine::arm64
          ? arm_registers(words)
          : x86_registers(words, {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16});
  return runs_32_bits(words, machine) ? Registers{.pc = registers.pc} : registers;
}

std::optional<SystemCall> saved_call(std::span<const uint64_t> words, Machine machine) {
  const bool narrow = runs_32_bits(words, machine);
  // On arm64 the result overwrites x0, so the first argument is orig_x0.
  const SystemCall call =
      machine == Machine::arm64
          ? SystemCall{static_cast<int32_t>(words[35]), narrow, {words[34], words[1], words[2]}}
          : SystemCall{static_cast<int32_t>(words[15]), narrow, {words[14], words[13], words[12]}};
  if (call.number < 0 || saved_registers(words, machine).pc == 0) return std::nullopt;
  return call;
}

Registers sampled_registers(std::span<const uint64_t> words, Machine machine) {
  if (machine == Machine::arm64) return arm_registers(words);
  return x86_registers(words, {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16, 8});
}

}  // namespace kerntop
