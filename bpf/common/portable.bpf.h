// What kernels do differently, each behind one accessor.
//
// Differences in types are settled when a program loads. Missing instructions cannot be: an older verifier
// refuses them even where they are never reached. So each program is compiled a second time with BASIC_BPF,
// which uses only what Linux 5.10 has, and user space takes that build where the kernel lacks a helper.
#pragma once

#include "bpf/common/direct_loads.bpf.h"
#include "bpf/common/gaps.h"

const volatile __u32 page_shift = 0;

#ifdef BASIC_BPF

// Follows a chain of pointers, as in READ(task, files, fdt), from one whose type the verifier may not know.
#define READ BPF_CORE_READ
// A function that is verified once, and not on each of its callers' paths.
#define VERIFIED_ONCE static __noinline
// Calls `step(index, context)` until it returns true. The verifier walks each round, so `most` bounds them.
#define REPEAT(count, most, step, context)                             \
  _Pragma("nounroll") for (__u32 round = 0; round < (most); ++round) { \
    if (round >= (count) || step(round, context)) break;               \
  }
// Whether it was this call that changed `*word` from 0. Without the instruction, two at once can both
// succeed.
#define CLAIM(word, value) (*(volatile typeof(*(word))*)(word) == 0 && (*(word) = (value), true))
#define TAKE_ONE(counter) (*(counter) > 0 && (__sync_fetch_and_add(counter, -1), true))

static __always_inline struct task_struct* current_task(void) { return (void*)bpf_get_current_task(); }

// They are at the top of the kernel stack, which is 16 KiB or one page.
static __always_inline __u64 user_registers(struct task_struct* task) {
  const __u64 stack_bytes = page_shift > 14 ? 1ULL << page_shift : 1 << 14;
  return (__u64)BPF_CORE_READ(task, stack) + stack_bytes - bpf_core_type_size(struct pt_regs___any);
}

#else

#define READ_1(from, a) ((from)->a)
#define READ_2(from, a, b) ((from)->a->b)
#define READ_3(from, a, b, c) ((from)->a->b->c)
#define READ_CHOSEN(_1, _2, _3, chosen, ...) chosen
#define READ(from, ...) READ_CHOSEN(__VA_ARGS__, READ_3, READ_2, READ_1)(from, __VA_ARGS__)
#define VERIFIED_ONCE __noinline
#define REPEAT(count, most, step, context) bpf_loop(count, step, context, 0)
#define CLAIM(word, value) (__sync_val_compare_and_swap(word, 0, value) == 0)
#define TAKE_ONE(counter) (__sync_fetch_and_add(counter, -1) > 0)

static __always_inline struct task_struct* current_task(void) { return bpf_get_current_task_btf(); }
static __always_inline __u64 user_registers(struct task_struct* task) { return bpf_task_pt_regs(task); }

#endif

// Renamed in Linux 5.14.
static __always_inline unsigned int state_bits(struct task_struct* task) {
  struct task_struct___early* early = (void*)task;
  if (bpf_core_field_exists(task->__state)) return task->__state;
  asm volatile("" ::: "memory");
  return early->state;
}

// The same through a pointer whose type the verifier does not know.
static __always_inline unsigned int probed_state_bits(struct task_struct* task) {
  struct task_struct___early* early = (void*)task;
  return bpf_core_field_exists(task->__state) ? BPF_CORE_READ(task, __state) : BPF_CORE_READ(early, state);
}

// Moved in Linux 5.16.
static __always_inline __u32 cpu_of(struct task_struct* task) {
  struct task_struct___early* early = (void*)task;
  if (bpf_core_field_exists(task->thread_info.cpu)) return task->thread_info.cpu;
  asm volatile("" ::: "memory");
  return early->cpu;
}
