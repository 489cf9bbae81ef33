// Describes the threads that user space asks for, leaving out those that plainly wait for work.
#pragma once

#include "bpf/common/glibc_locks.h"
#include "bpf/tasks/task_state.bpf.h"
#include "bpf/waits/stuck.h"
#include "bpf/waits/types.h"

// The calls in which no mechanism looks at an interruptible sleep.
const volatile bool ignored_calls[KNOWN_SYSCALLS] = {0};

// By a thread's key. Threads that share a slot only cost a record that nobody wanted.
__u8 wishes[WANTED_SLOTS];
__u64 visited;

static __always_inline char state_letter(struct task_struct* task, unsigned int bits) {
  if (task->exit_state) return 'Z';
  if (bits & TASK_STOPPED_OR_TRACED) return bits & 4 ? 'T' : 't';
  if (bits & TASK_NOLOAD) return 'I';
  if (bits & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT | TASK_FROZEN)) return 'D';
  if (bits & TASK_PARKED) return 'P';
  return bits & TASK_INTERRUPTIBLE ? 'S' : 'R';
}

// Its registers are still those of the call that the signal ended.
static __always_inline bool is_dumping_core(struct task_struct* task) {
  enum { DUMPING_CORE = 0x200 };
  return BPF_CORE_READ((struct task_struct___waits*)task, flags) & DUMPING_CORE;
}

static __always_inline void read_syscall(struct task_struct* task, struct thread_record* record) {
#if defined(__TARGET_ARCH_x86)
  enum { COMPAT = 2 };
  struct pt_regs___x86* registers = (void*)record->stack_end;
  if (task->thread_info.status & COMPAT) return;
  record->syscall = (__s32)BPF_CORE_READ(registers, orig_ax);
  record->arguments[0] = BPF_CORE_READ(registers, di);
  record->arguments[1] = BPF_CORE_READ(registers, si);
  record->arguments[2] = BPF_CORE_READ(registers, dx);
#elif defined(__TARGET_ARCH_arm64)
  enum { COMPAT = 1 << 22 };
  struct pt_regs___aarch64* registers = (void*)record->stack_end;
  if (task->thread_info.flags & COMPAT) return;
  record->syscall = BPF_CORE_READ(registers, syscallno);
  bpf_core_read(record->arguments, sizeof record->arguments, &registers->regs);
#endif
}

static __always_inline bool may_be_lock(const struct thread_record* record) {
  enum { WAIT = 0, LOCK_PI = 6, WAIT_BITSET = 9, LOCK_PI2 = 13, COMMAND_BITS = 0x7f };
  const __u32 command = record->arguments[1] & COMMAND_BITS;
  const __u32 value = record->arguments[2];
  if (command == LOCK_PI || command == LOCK_PI2) return true;
  if (command == WAIT_BITSET && rwlock_around(record->arguments[0], value)) return true;
  return (command == WAIT || command == WAIT_BITSET) && is_mutex_value(value);
}

static __always_inline bool may_be_owed(const struct thread_record* record) {
  __u64 number = (__u32)record->syscall;
  barrier_var(number);
  if (number < KNOWN_SYSCALLS && ignored_calls[number]) return false;
  return number != CALL_futex || may_be_lock(record);
}

// The scheduler notes when a task last ran. An idle CPU's clock stands still, so this CPU's makes up for
// that.
static __always_inline __u64 time_off_cpu(struct task_struct* task) {
  enum { CLOCK_SKEW_NS = 20000000 };
  if (!HAS(task_struct, se.cfs_rq) || !HAS(cfs_rq, rq) || !HAS(rq, clock) || !HAS(rq, clock_task)) return 0;
  const __u64 last_ran = FIELD_OR(task, se.exec_start, 0);
  if (!last_ran) return 0;
  // In this order, a clock that goes on meanwhile makes the time seem shorter, never longer.
  struct rq* queue = task->se.cfs_rq->rq;
  const __u64 here = KEEP_IN_BRANCH(READ(current_task(), se.cfs_rq, rq, clock));
  const __u64 task_clock = KEEP_IN_BRANCH(queue->clock_task);
  asm volatile("" ::: "memory");
  const __s64 behind = here - queue->clock - CLOCK_SKEW_NS;
  const __s64 off = task_clock - last_ran + (behind > 0 ? behind : 0);
  return off > 0 ? off : 0;
}

static __always_inline bool is_throttled(struct task_struct* task) {
  struct task_struct___throttled_alone* alone = (void*)task;
  if (bpf_core_field_exists(alone->throttled)) return BPF_CORE_READ(alone, throttled);
  return HAS(task_struct, se.cfs_rq) && HAS(cfs_rq, throttle_count) && task->se.cfs_rq->throttle_count;
}

// Global, so that the verifier walks it once and not on each of its caller's paths.
VERIFIED_ONCE int note_hooked_lock(struct thread_record* record, __u64 sleeping, __u64 type, __u64 spinning) {
  if (!record) return 0;
  record->lock = sleeping ? sleeping : spinning & ~1ULL;
  record->lock_type = sleeping ? type : spinning & 1 ? LOCK_RWLOCK : LOCK_SPINLOCK;
  return 0;
}

static __always_inline __u32 flags_of(struct task_struct* task, const struct task_state* state,
                                      unsigned int bits) {
  enum { KERNEL_THREAD = 0x200000 };
  __u32 flags =
      BPF_CORE_READ((struct task_struct___waits*)task, flags) & KERNEL_THREAD ? THREAD_OF_KERNEL : 0;
  flags |= HAS_FLAG(task, in_iowait) * THREAD_IN_IOWAIT;
  // The freezer also counts a vfork parent as frozen, so that it need not wait for it.
  if (is_blocked_state(bits) && !task->on_cpu)
    return flags | THREAD_ASLEEP | THREAD_BLOCKED |
           (state->clock.kind == TIME_BLOCKED_FAULT) * THREAD_IN_FAULT;
  if (bits & TASK_FROZEN || HAS_FLAG(task, frozen))
    return flags | (bits & TASK_STOPPED_OR_TRACED ? 0 : THREAD_FROZEN);
  if (task->on_cpu) return flags | THREAD_ON_CPU;
  if (bits & TASK_INTERRUPTIBLE) return flags | THREAD_ASLEEP;
  return flags | (!bits && is_throttled(task) ? THREAD_THROTTLED : 0);
}

VERIFIED_ONCE int judge_thread(struct thread_record* record) {
  if (!record) return 0;
  const bool in_user_call = (record->flags & (THREAD_ASLEEP | THREAD_OF_KERNEL)) == THREAD_ASLEEP;
  if (record->lock || record->flags & THREAD_BLOCKED || (in_user_call && may_be_owed(record)))
    record->flags |= THREAD_MAY_WAIT;
  return 0;
}

SEC("iter/task")
int threads(struct bpf_iter__task* context) {
  struct task_struct* task = context->task;
  if (!task) return 0;
  ++visited;
  const struct task_state* state = state_of(task);
  if (!state) return 0;
  const __u8 wish = wishes[state->key % WANTED_SLOTS];
  if (wish == WISH_NOTHING) return 0;

  // These come first: if they are the same later, all that is read in between is of one sleep.
  struct thread_record record = {.voluntary_switches = task->nvcsw, .forced_switches = task->nivcsw};
  asm volatile("" ::: "memory");
  const unsigned int bits = state_bits(task);
  record.key = state->key;
  record.task = (__u64)task;
  record.state_bits = bits;
  record.syscall = -1;
  record.threads = task->signal->nr_threads;
  record.flags = flags_of(task, state, bits);
  record.stack_end = user_registers(task);
  note_hooked_lock(&record, state->lock.address, state->lock.type, task->on_cpu ? state->spin_address : 0);
  if (!(record.flags & THREAD_OF_KERNEL) && !is_dumping_core(task)) read_syscall(task, &record);
  judge_thread(&record);
  if (wish != WISH_ALWAYS && !(record.flags & THREAD_MAY_WAIT)) return 0;

  __u64 asleep = record.flags & THREAD_ASLEEP ? time_off_cpu(task) : 0;
  const __u64 now = bpf_ktime_get_ns();
  const __u64 hooked = record.lock && (state->watched || state->lock.address) ? blocked_for(state, now) : 0;
  // Since Linux 6.12 a sleeper can be moved to another CPU, which wipes the scheduler's note.
  const __u64 followed_since = state->watched && state->clock.kind >= TIME_SLEEP ? state->clock.since_ns : 0;
  if (record.flags & THREAD_ASLEEP && !asleep && followed_since && followed_since < now)
    asleep = now - followed_since;
  record.since_ns = now - (hooked > asleep ? hooked : asleep);
  if (record.since_ns < task->start_time) record.since_ns = task->start_time;
  record.state = state_letter(task, bits);
  // The stack of a running task changes as it is read.
  if (!task->on_cpu) bpf_get_task_stack(task, &record.stack, sizeof record.stack, 0);
  bpf_seq_write(context->meta->seq, &record, sizeof record);
  return 0;
}
