// Times major faults and names what they read. No hook runs for a minor fault in user mode.
#include "bpf/faults/faults.h"
#include "bpf/common/table.bpf.h"
#include "bpf/faults/fault_start.bpf.h"
#include "bpf/faults/mappings.bpf.h"

DEFINE_TABLE(struct fault_key, struct fault_totals)

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, 4 << 20);
} events SEC(".maps");

const volatile bool follow = false;
__u64 unfollowed_faults = 0;  // those that found no room in `events`

enum { VM_SHARED = 8 };

static __always_inline int enter(struct task_struct* task, enum fault_mode mode,
                                 struct SAVED_REGISTERS* registers) {
  charge(PRICE_OF_FAULT);
  // The kernel gives such a fault up at once.
  if (mode == FAULT_FROM_KERNEL && HAS(task_struct, pagefault_disabled) && READ(task, pagefault_disabled))
    return 0;
  struct task_state* state = mode == FAULT_FROM_USER ? watched_or_outsider(task) : watched_state(task);
  if (state) open_fault(task, state, mode, instruction_pointer_in(registers));
  return 0;
}

// Swapping in from zram or zswap leaves no other trace, so user space attaches this where they are in use.
SEC("tp_btf/page_fault_user")
int BPF_PROG(on_user_fault, unsigned long address, struct SAVED_REGISTERS* registers) {
  return enter(current_task(), FAULT_FROM_USER, registers);
}

// A fault on a bad address is never counted as finished. The kernel ends it by changing the saved
// instruction pointer to that of the code which returns EFAULT.
SEC("tp_btf/page_fault_kernel")
int BPF_PROG(on_kernel_fault, unsigned long address, struct SAVED_REGISTERS* registers) {
  return enter(current_task(), FAULT_FROM_KERNEL, registers);
}

// For architectures without the two tracepoints above. It is given only a copy of the fault's registers, so
// the user's stand in: they change with the next system call.
SEC("perf_event")
int on_any_fault(void* context) {
  struct task_struct* task = current_task();
  return enter(task, is_outside_system_call(task) ? FAULT_FROM_USER : FAULT_FROM_KERNEL,
               (void*)user_registers(task));
}

// User space attaches this to block requests, and to the beginnings of reclaim.
SEC("raw_tp")
int on_sign_of_fault(void* context) {
  charge(PRICE_OF_GLANCE);
  struct task_struct* task = current_task();
  struct task_state* state = is_outside_system_call(task) ? watched_state(task) : 0;
  if (state) notice_fault(task, state);
  return 0;
}

// User space attaches this only while the scheduler's programs, which do the same, are not loaded.
SEC("tp_btf/sched_switch")
int BPF_PROG(on_sleep, bool preempt, struct task_struct* task) {
  charge(PRICE_OF_GLANCE);
  const unsigned int bits = preempt ? 0 : state_bits(task);
  if (!(bits & (TASK_INTERRUPTIBLE | TASK_UNINTERRUPTIBLE)) || !is_outside_system_call(task)) return 0;
  struct task_state* state = watched_state(task);
  if (state) sleeps_in_fault(task, state, bits);
  return 0;
}

// A fault that ends in SIGSEGV or SIGBUS is never counted as finished.
SEC("tp_btf/signal_deliver")
int on_signal(void* context) {
  charge(PRICE_OF_GLANCE);
  struct task_state* state = watched_state(current_task());
  if (state) state->fault_open = FAULT_CLOSED;
  return 0;
}

SEC("tp_btf/mm_filemap_add_to_page_cache")
int BPF_PROG(on_fill, void* folio) {
  charge(PRICE_OF_GLANCE);
  struct task_struct* task = current_task();
  struct task_state* state = watched_or_outsider(task);
  if (state && notice_fault(task, state) && !state->fault_filled)
    state->fault_filled = (__u64)READ_IF_THERE((struct page*)folio, mapping);
  return 0;
}

// A private file mapping that has been written to has pages of both kinds. The fault was the file's if it
// filled the file's cache, or slept for a cached page that someone else was reading.
static __always_inline bool was_swap_in(struct task_struct* task, const struct task_state* state,
                                        struct vm_area_struct* vma, const void* mapping,
                                        const struct page* page) {
  if (BPF_CORE_READ(vma, vm_flags) & VM_SHARED || !BPF_CORE_READ(vma, anon_vma)) return false;
  if (state->fault_filled == (__u64)mapping) return false;
  const bool read_itself = bpf_core_field_exists(task->ioac.read_bytes) &&
                           state->fault_read_bytes != (__u32)READ(task, ioac.read_bytes);
  return !page || read_itself || state->fault_sleeps == (__u32)READ(task, nvcsw);
}

static __always_inline void locate(struct task_struct* task, const struct task_state* state, __u64 address,
                                   struct fault_record* record) {
  if (!can_find_mappings()) return;
  struct vm_area_struct* vma = find_mapping(task, address);
  if (!vma) return;
  // The kernel also calls a fault major when it merely had to retry it, as for userfaultfd.
  struct mm_struct* mm = READ(task, mm);
  const bool may_be_swap = mm && has_swapped(mm);
  struct file* file = BPF_CORE_READ(vma, vm_file);
  if (file) {
    const __u64 offset =
        (BPF_CORE_READ(vma, vm_pgoff) << page_shift) + address - BPF_CORE_READ(vma, vm_start);
    struct address_space* mapping = BPF_CORE_READ(file, f_mapping);
    struct page* page = find_page(mapping, offset >> page_shift);
    if (!may_be_swap || !was_swap_in(task, state, vma, mapping, page)) {
      record->offset = offset;
      record->key.file = name_file(file);
      record->key.charged_cgroup = name_cgroup(charged_cgroup_of(page));
      return;
    }
  }
  if (may_be_swap) record->key.file = FILE_SWAP;
  record->key.charged_cgroup = name_cgroup(memory_cgroup_of(task));
}

SEC("perf_event")
int on_major_fault(struct bpf_perf_event_data* context) {
  charge(PRICE_OF_MAJOR_FAULT);
  struct task_struct* task = current_task();
  struct task_state* state = watched_or_outsider(task);
  if (!state) return 0;
  struct fault_record record = {
      .key.task = state->key, .time_ns = bpf_ktime_get_ns(), .wait_ns = -1, .offset = -1};
  // The kernel has counted this fault already. What is open may be an earlier one that turned out minor.
  if (state->fault_open && state->faults_before + 1 == faults_of(task)) {
    if (state->fault_since_ns) record.wait_ns = record.time_ns - state->fault_since_ns;
    end_cpu_stall(state, CPU_FAULT, record.time_ns);
  } else {
    open_fault(task, state, FAULT_CLOSED, 0);
  }
  state->fault_open = FAULT_CLOSED;
  void* active = active_table();
  if (!active) return 0;
  locate(task, state, context->addr, &record);

  struct fault_totals* entry = bpf_map_lookup_elem(active, &record.key);
  if (!entry) entry = new_entry(active, &record.key);
  if (entry) {
    __sync_fetch_and_add(&entry->faults, 1);
    if (record.wait_ns >= 0) {
      __sync_fetch_and_add(&entry->timed, 1);
      __sync_fetch_and_add(&entry->wait_ns, record.wait_ns);
      if (record.wait_ns > entry->max_ns) entry->max_ns = record.wait_ns;
    }
  }
  const bool unfollowed = follow && publish(&events, &record, sizeof record) != 0;
  if (unfollowed) __sync_fetch_and_add(&unfollowed_faults, 1);
  if (!entry || unfollowed) count_lost();
  return 0;
}
