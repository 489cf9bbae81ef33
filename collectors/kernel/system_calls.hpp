#pragma once

#include <cstdint>

#include "bpf/common/system_calls.h"

namespace kerntop {

// A line of the table of system calls.
struct KnownCall {
  enum class Argument : uint8_t { other, descriptor, poll_list, futex, new_program };

  int number;
  const char* name;
  Argument first_argument;
  sleep_class sleep;
};

// Null for a call that is not in the table.
inline const KnownCall* known_call(int64_t number) {
  static constexpr KnownCall kCalls[]{
  // NOLINT(modernize-avoid-c-arrays): too long for std::array to deduce
#define SYSTEM_CALL(name, x86, arm64, argument, sleep) \
  {CALL_##name, #name, KnownCall::Argument::argument, sleep},
#include "bpf/common/system_calls.def"
#undef SYSTEM_CALL
  };
  for (const KnownCall& call : kCalls) {
    if (call.number == number && number >= 0) return &call;
  }
  return nullptr;
}

// Of an interruptible sleep.
inline sleep_class sleep_in_call(int64_t number) {
  const KnownCall* call = known_call(number);
  return call != nullptr ? call->sleep : SLEEP_OTHER;
}

}  // namespace kerntop
