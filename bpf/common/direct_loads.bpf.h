// Reads through a pointer whose type the verifier does not know, without the cost of a helper call. That
// takes Linux 6.2, and a tp_btf/ or iter/ program. A bad address reads as 0, but costs an exception, so this
// is not for guesses.
#pragma once

#include "bpf/common/direct_loads.h"
#include "bpf/common/kernel_types.h"

// The kernel's id of a structure that begins with a plain word, or 0 if it cannot cast an address to one.
const volatile __u32 word_type = 0;

static __always_inline bool has_direct_loads(void) {
#if defined(BASIC_BPF) || !defined(__TARGET_ARCH_x86)
  return false;
#else
  return word_type;
#endif
}

static __always_inline __u64 load_word_directly(const void* address) {
  const __u64* (*const cast)(const void*, __u32) = (void*)CAST_PLACEHOLDER;
  return *cast(address, word_type);
}

static __always_inline __u64 load_word(const void* address) {
  return has_direct_loads() ? load_word_directly(address) : read_word(address);
}

// Like BPF_CORE_READ, for one field of a word or less.
#define LOAD(from, field) ((typeof((from)->field))load_word(&(from)->field))
