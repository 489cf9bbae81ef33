// Keeps each CPU's recent past: who ran on it, and how much of that time interrupts and the hypervisor took.
#pragma once

#include "bpf/sched/sched_evidence.h"
#include "bpf/sched/sched_quota.bpf.h"

// Only turns that span a multiple of 2^GRID_SHIFT ns are kept, and only those instants are asked about. So
// the ring reaches back 33 ms at least, however often tasks switch.
enum { GRID_SHIFT = 16, TURNS_SHIFT = 9, TURNS = 1 << TURNS_SHIFT };

struct turn {
  __u64 end_ns;
  __u64 key;
  __u32 interrupted;
  __u32 stolen : 31;
  __u32 by_proxy : 1;
};

struct cpu {
  // The present turn.
  __u64 since_ns;  // 0 until the CPU is first seen
  __u64 key;
  __u64 by_proxy;  // as in a runner
  __u64 interrupted_ns;
  __u64 stolen_ns;
  __u64 steal_clock_ns;  // when it began

  __u64 interrupt_since_ns;
  __u32 interrupt_depth;
  __u32 next_turn;
  // The softirqs that are pending only because that task asked for them, a bit for each.
  __u64 raiser;
  __u32 raised_by_task;
  __u32 raised_by_interrupts;
  // The last task to hand a packet to this CPU, and how far such packets explain those that it has polled.
  __u64 sender_key;
  __s64 sent_credit;
  struct turn turns[TURNS];
};

// Not a per-CPU map, since the iterator reads other CPUs' entries. User space sizes it.
struct {
  __uint(type, BPF_MAP_TYPE_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct cpu);
} cpus SEC(".maps");

bool following_cpus = false;
// Whether switches are not hooked, so that surveys keep the clocks; see sched_survey.bpf.h.
bool surveying = false;

static __always_inline struct cpu* followed_cpu(__u32 number) {
  return following_cpus ? bpf_map_lookup_elem(&cpus, &number) : 0;
}

// The scheduler's own count where it keeps one, and otherwise that of the timer tick.
static __always_inline __u64 steal_clock(struct task_struct* task) {
  if (!has_queues()) return 0;
  struct rq* queue = task->se.cfs_rq->rq;
  if (bpf_core_field_exists(queue->prev_steal_time_rq)) return queue->prev_steal_time_rq;
  return bpf_core_field_exists(queue->prev_steal_time) ? queue->prev_steal_time : 0;
}

static __always_inline __u64 at_most(__u64 value, __u64 limit) { return value < limit ? value : limit; }

static __always_inline __u32 part_of_turn(__u64 part_ns, __u64 length_ns) {
  return part_ns * WHOLE_TURN / (length_ns | 1);
}

// Call this first at a switch: the wait that ends there is sampled against the turn that ends.
static __always_inline void measure_turn(struct task_state* state, __u64 steal, __u64 now) {
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (!cpu) return;
  // The timer tick may find steal from before this turn.
  cpu->stolen_ns = cpu->since_ns ? at_most(steal - cpu->steal_clock_ns, now - cpu->since_ns) : 0;
  cpu->steal_clock_ns = steal;
  if (!state || !(cpu->interrupted_ns | cpu->stolen_ns)) return;
  state->cpu_stall_ns[CPU_INTERRUPTS] += cpu->interrupted_ns;
  state->cpu_stall_ns[CPU_STOLEN] += cpu->stolen_ns;
}

static __always_inline void begin_turn(struct cpu* cpu, __u64 key, __u64 now) {
  const __u64 length = now - cpu->since_ns;
  if (now >> GRID_SHIFT != cpu->since_ns >> GRID_SHIFT) {
    cpu->turns[cpu->next_turn++ % TURNS] =
        (struct turn){now, cpu->key, part_of_turn(cpu->interrupted_ns, length),
                      part_of_turn(cpu->stolen_ns, length), cpu->by_proxy};
  }
  cpu->since_ns = now;
  cpu->key = key;
  cpu->by_proxy = false;
  // No interrupt outlasts a turn, so this also heals a missed exit.
  cpu->interrupted_ns = cpu->stolen_ns = cpu->interrupt_depth = 0;
}

// For a CPU whose task has run without a break since before kerntop started.
static __always_inline void adopt_cpu(struct task_struct* task, __u64 key) {
  struct cpu* cpu = followed_cpu(cpu_of(task));
  if (!cpu || cpu->since_ns) return;
  cpu->steal_clock_ns = steal_clock(task);
  cpu->interrupted_ns = 0;
  if (CLAIM(&cpu->since_ns, bpf_ktime_get_ns())) cpu->key = key;
}

static __always_inline void add_turn_so_far(struct task_struct* task, struct thread_sample* sample) {
  const struct cpu* cpu = followed_cpu(cpu_of(task));
  if (!cpu || cpu->key != sample->key) return;
  sample->cpu_stall_ns[CPU_INTERRUPTS] += cpu->interrupted_ns;
  // The task may have moved since its CPU was read, and another CPU's clock is far off.
  const __u64 stolen = steal_clock(task) - cpu->steal_clock_ns;
  if (stolen < bpf_ktime_get_ns() - cpu->since_ns) sample->cpu_stall_ns[CPU_STOLEN] += stolen;
}

// The index of the turn that spans an instant of the grid, by a binary search. The verifier would follow
// every branch, so there are none, and every path to here, so the function is global.
VERIFIED_ONCE __u32 turn_at(const struct cpu* cpu, __u64 instant) {
  if (!cpu) return 0;
  __u32 index = cpu->next_turn - 1;
#pragma unroll
  for (__u32 step = TURNS / 2; step != 0; step /= 2) {
    __u64 ends_later = (__s64)(instant - 1 - cpu->turns[(index - step) % TURNS].end_ns) >> 63;
    barrier_var(ends_later);
    index -= step & ends_later;
  }
  return index;
}

// User space attaches each of these to several tracepoints. A program that interrupts itself is skipped,
// so those that can nest have programs of their own.
static __always_inline int enter_interrupt(void) {
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (!cpu) return 0;
  if (cpu->interrupt_depth == 0) cpu->interrupt_since_ns = bpf_ktime_get_ns();
  asm volatile("" ::: "memory");
  cpu->interrupt_depth++;
  return 0;
}

static __always_inline int leave_interrupt(bool outermost) {
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (!cpu || cpu->interrupt_depth == 0) return 0;
  if (outermost || cpu->interrupt_depth == 1) {
    const __u64 length = bpf_ktime_get_ns() - cpu->interrupt_since_ns;
    // No switch will hand it to the task.
    struct task_state* state = surveying ? watched_state(current_task()) : 0;
    if (state) state->cpu_stall_ns[CPU_INTERRUPTS] += length;
    cpu->interrupted_ns += length;
    asm volatile("" ::: "memory");
    cpu->interrupt_depth = 0;
  } else {
    cpu->interrupt_depth--;
  }
  return 0;
}

SEC("raw_tp")
int on_irq_entry(void* context) { return enter_interrupt(); }

SEC("raw_tp")
int on_irq_exit(void* context) { return leave_interrupt(false); }

static __always_inline __u32 softirq_bit(const struct bpf_raw_tracepoint_args* context) {
  return 1U << context->args[0] % 32;
}

SEC("raw_tp")
int on_softirq_raise(struct bpf_raw_tracepoint_args* context) {
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (!cpu) return 0;
  if (cpu->interrupt_depth) {
    cpu->raised_by_interrupts |= softirq_bit(context);
    return 0;
  }
  const __u64 task = bpf_get_current_pid_tgid();
  cpu->raised_by_task = (cpu->raiser == task ? cpu->raised_by_task : 0) | softirq_bit(context);
  cpu->raiser = task;
  return 0;
}

static __always_inline bool in_softirq_thread(void) {
  char name[4] = {};
  if (!(READ(current_task(), flags) & PROCESS_KERNEL_THREAD)) return false;
  bpf_get_current_comm(name, sizeof name);
  return name[0] == 'k' && name[1] == 's' && name[2] == 'o';
}

// A packet that a task sends is polled again at each virtual link, and so is its acknowledgement.
enum { POLLS_FOR_A_PACKET = 4, MOST_SENT_CREDIT = 4096 };

SEC("raw_tp")
int on_packet_queued(void* context) {
  charge(PRICE_OF_GLANCE);
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (!cpu || cpu->interrupt_depth || READ(current_task(), flags) & PROCESS_KERNEL_THREAD) return 0;
  cpu->sender_key = cpu->key;
  if (cpu->sent_credit < MOST_SENT_CREDIT) cpu->sent_credit += POLLS_FOR_A_PACKET;
  return 0;
}

SEC("raw_tp")
int on_packets_polled(struct bpf_raw_tracepoint_args* context) {
  charge(PRICE_OF_GLANCE);
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (cpu && cpu->sent_credit > -MOST_SENT_CREDIT / 8) cpu->sent_credit -= (int)context->args[1];
  return 0;
}

// A softirq that a task raised itself, as to deliver what it sends over loopback, is a part of its own work.
// So is the turn of a ksoftirqd to which the kernel has put that delivery off.
SEC("raw_tp")
int on_softirq_entry(struct bpf_raw_tracepoint_args* context) {
  enum { RECEIVES_PACKETS = 3 };
  struct cpu* cpu = followed_cpu(bpf_get_smp_processor_id());
  if (!cpu) return 0;
  const __u32 bit = softirq_bit(context);
  bool own =
      cpu->raised_by_task & ~cpu->raised_by_interrupts & bit && cpu->raiser == bpf_get_current_pid_tgid();
  if (in_softirq_thread()) {
    own = bit == 1U << RECEIVES_PACKETS && cpu->sent_credit > 0 && !surveying;
    if (own) cpu->key = cpu->sender_key;
    cpu->by_proxy |= own;
  }
  cpu->raised_by_task &= ~bit;
  cpu->raised_by_interrupts &= ~bit;
  return own ? 0 : enter_interrupt();
}

SEC("raw_tp")
int on_softirq_exit(void* context) { return leave_interrupt(true); }
