// Finds where a major fault begins without a hook on the path of minor ones. A fault that will be major soon
// shows itself: it reclaims, adds to the page cache, sends a block request or sleeps.
#pragma once

#include "bpf/tasks/task_state.bpf.h"

#if defined(__TARGET_ARCH_arm64)
#define SAVED_REGISTERS pt_regs___aarch64
#define SAVED_CALL syscallno
#define SAVED_INSTRUCTION pc
#else
#define SAVED_REGISTERS pt_regs___x86
#define SAVED_CALL orig_ax
#define SAVED_INSTRUCTION ip
#endif

static __always_inline const void* instruction_pointer_in(struct SAVED_REGISTERS* registers) {
  if (!bpf_core_field_exists(registers->SAVED_INSTRUCTION)) return 0;
  return __builtin_preserve_access_index(&registers->SAVED_INSTRUCTION);
}

// Whether the task came into the kernel by an exception or an interrupt, and is to go back.
static __always_inline bool is_outside_system_call(struct task_struct* task) {
  struct SAVED_REGISTERS* registers = (void*)user_registers(task);
  return bpf_core_field_exists(registers->SAVED_CALL) && (int)READ(registers, SAVED_CALL) == -1 &&
         !(READ(task, flags) &
           (PROCESS_KERNEL_THREAD | PROCESS_IO_WORKER | PROCESS_EXITING | PROCESS_KILLED));
}

// `witness` is a word of the task's kernel stack that stays the same for as long as the fault lasts.
static __always_inline void open_fault(struct task_struct* task, struct task_state* state,
                                       enum fault_mode mode, const void* witness) {
  state->fault_open = mode;
  state->fault_witness = (__u64)witness;
  state->fault_witness_value = read_word(witness);
  state->faults_before = faults_of(task);
  state->fault_since_ns = bpf_ktime_get_ns();
  state->fault_sleeps = READ(task, nvcsw);
  state->fault_filled = 0;
  if (bpf_core_field_exists(task->ioac.read_bytes)) state->fault_read_bytes = READ(task, ioac.read_bytes);
  begin_cpu_stall(state, CPU_FAULT, state->fault_since_ns);
}

// A fault is under way until the kernel counts it, or gives it up.
static __always_inline bool is_in_fault(struct task_struct* task, const struct task_state* state) {
  return state->fault_open && state->faults_before == faults_of(task) &&
         read_word((void*)state->fault_witness) == state->fault_witness_value;
}

// For a task that does what only a fault does outside a system call. Returns whether it is in one.
static __noinline bool notice_fault(struct task_struct* task, struct task_state* state) {
  if (is_in_fault(task, state)) return true;
  if (!is_outside_system_call(task)) return false;
  open_fault(task, state, FAULT_FROM_USER, instruction_pointer_in((void*)user_registers(task)));
  return true;
}

// The same for one that sleeps. The penalty for exceeding memory.high is a killable sleep just after a fault.
static __always_inline bool sleeps_in_fault(struct task_struct* task, struct task_state* state,
                                            unsigned int bits) {
  const bool may_be_penalty =
      bits == (TASK_UNINTERRUPTIBLE | TASK_WAKEKILL) && !state->lock.address && !HAS_FLAG(task, in_iowait);
  if (!state->fault_open && !is_outside_system_call(task)) return false;
  return may_be_penalty ? is_in_fault(task, state) : notice_fault(task, state);
}
