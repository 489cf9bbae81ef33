#include "collectors/userspace/symbols/call_sites.hpp"

namespace kerntop {
namespace {

constexpr size_t kLongestCall = 7;

uint64_t displaced(uint64_t address, const char* displacement) {
  return address + static_cast<uint64_t>(int64_t{load<int32_t>(displacement)});
}

// A stub is `[endbr64] [bnd] jmp *slot(%rip)`.
uint64_t beyond_stub(Memory& memory, uint64_t function) {
  const std::string bytes = memory.read(function, 11);
  std::string_view code = bytes;
  for (const std::string_view prefix : {"\xf3\x0f\x1e\xfa", "\xf2"}) {
    if (code.starts_with(prefix)) code.remove_prefix(prefix.size());
  }
  if (code.size() < 6 || !code.starts_with("\xff\x25")) return function;
  const uint64_t next = function + (bytes.size() - code.size()) + 6;
  return memory.try_get<uint64_t>(displaced(next, &code[2])).value_or(function);
}

// Of `call *operand`, which is 0xff and a ModRM byte whose middle is 2; or else 0.
size_t computed_call_length(std::string_view code) {
  const auto form = static_cast<uint8_t>(code[1]);
  if (code[0] != '\xff' || (form >> 3U & 7U) != 2) return 0;
  const unsigned mode = form >> 6U;
  if (mode == 3) return 2;
  const bool indexed = (form & 7U) == 4;
  const bool has_no_base =
      mode == 0 && indexed && code.size() > 2 && (static_cast<uint8_t>(code[2]) & 7U) == 5;
  constexpr std::array<size_t, 3> kDisplacementBytes{0, 1, 4};
  return (indexed ? 3 : 2) + (has_no_base ? 4 : kDisplacementBytes.at(mode));
}

}  // namespace

std::optional<CallSite> call_before(Memory& memory, uint64_t return_address) {
  const std::string bytes = memory.read(return_address - kLongestCall, kLongestCall);
  if (bytes.size() != kLongestCall) return std::nullopt;
  const auto last = [&](size_t count) { return std::string_view(bytes).substr(kLongestCall - count); };
  const uint64_t operand = displaced(return_address, last(4).data());
  if (last(5)[0] == '\xe8') return CallSite{beyond_stub(memory, operand)};
  if (last(6).starts_with("\xff\x15")) return CallSite{memory.try_get<uint64_t>(operand).value_or(0)};
  for (size_t length = 2; length <= kLongestCall; ++length) {
    if (computed_call_length(last(length)) == length) return CallSite{};
  }
  return std::nullopt;
}

}  // namespace kerntop
