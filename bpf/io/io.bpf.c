// Adds up read and write system calls in the kernel, by thread, file and result.
#include "bpf/io/io.h"

#include "bpf/common/table.bpf.h"
#include "bpf/tasks/names.bpf.h"

DEFINE_TABLE(struct io_key, struct io_totals)

// For native programs, then for 32-bit ones.
const volatile __u8 calls[2][SYSCALL_NUMBERS] = {};
// Calls that began before this belong to an earlier run of the tab.
const volatile __u64 loaded_ns = 0;

enum { MOST_VECTOR_PARTS = 1024 };

// Stands in `io_since_ns` while the task's interruption is its latest call.
enum { INTERRUPTED = 1 };

struct sigaction___io {
  void* sa_handler;
  unsigned long sa_flags;
} __attribute__((preserve_access_index));

struct k_sigaction___io {
  struct sigaction___io sa;
} __attribute__((preserve_access_index));

struct arguments {
  __u32 fd;
  __u64 buffer;
  __u64 count;
};

#if defined(__TARGET_ARCH_x86)
static __always_inline bool is_32_bit(struct task_struct* task) {
  return READ(task, thread_info.status) & 2;
}  // TS_COMPAT

static __always_inline __u64 number_of(struct pt_regs___x86* registers) { return registers->orig_ax; }

static __always_inline struct arguments arguments_of(struct pt_regs___x86* registers, bool narrow) {
  struct arguments wide = {registers->di, registers->si, registers->dx};
  struct arguments old = {registers->bx, (__u32)registers->cx, (__u32)wide.count};
  return narrow ? old : wide;
}
#elif defined(__TARGET_ARCH_arm64)
static __always_inline bool is_32_bit(struct task_struct* task) {
  return READ(task, thread_info.flags) & (1 << 22);
}  // TIF_32BIT

static __always_inline __u64 number_of(struct pt_regs___aarch64* registers) { return registers->syscallno; }

static __always_inline struct arguments arguments_of(struct pt_regs___aarch64* registers, bool narrow) {
  const __u64 mask = narrow ? 0xffffffff : ~0ULL;
  return (struct arguments){registers->regs[0], registers->regs[1] & mask, registers->regs[2] & mask};
}
#else
// User space does not load this object on other architectures.
static __always_inline bool is_32_bit(struct task_struct* task) { return false; }
static __always_inline __u64 number_of(void* registers) { return SYSCALL_NUMBERS; }
static __always_inline struct arguments arguments_of(void* registers, bool narrow) {
  return (struct arguments){};
}
#endif

static __always_inline __u32 call_of(struct task_struct* task, __u64 number) {
  barrier_var(number);
  if (number >= SYSCALL_NUMBERS) return 0;
  return is_32_bit(task) ? calls[1][number] : calls[0][number];
}

struct vector {
  __u64 parts;
  __u64 word_bytes;
  __u64 total;
};

static long add_part(__u32 index, struct vector* vector) {
  __u64 length = 0;
  const void* field = (void*)(vector->parts + (2 * index + 1) * vector->word_bytes);
  const long error = bpf_probe_read_user(&length, vector->word_bytes == 4 ? 4 : 8, field);
  if ((__s64)length > 0) vector->total += length;
  return error != 0;
}

static __always_inline struct file* file_at(struct task_struct* task, __u32 fd) {
  struct fdtable* descriptors = READ(task, files, fdt);
  return fd < READ(descriptors, max_fds) ? (void*)read_word(READ(descriptors, fd) + fd) : 0;
}

// Most calls are on the same file as the thread's last, which takes three reads to confirm, not eight.
static __always_inline void note_file(struct task_state* state, struct file* file) {
  struct inode* inode = file ? BPF_CORE_READ(file, f_inode) : 0;
  const __u64 number = inode ? BPF_CORE_READ(inode, i_ino) : 0;
  const __u32 generation = inode ? READ_IF_THERE(inode, i_generation) : 0;
  state->io_file = file;
  if (inode == state->io_inode && number == state->io_inode_number &&
      generation == state->io_inode_generation)
    return;
  state->io_inode = inode;
  state->io_inode_number = number;
  state->io_inode_generation = generation;
  const __u32 kind = READ_IF_THERE(inode, i_mode) & 0170000;
  if (!inode || kind == 0140000 || kind == 0010000) {
    state->io_file_key = !inode ? FILE_UNKNOWN : kind == 0140000 ? FILE_SOCKET : FILE_PIPE;
  } else {
    state->io_file_key = key_of_file(inode, BPF_CORE_READ(file, f_path.dentry));
    // Files of many kinds share one anonymous inode.
    if (is_anonymous(inode)) state->io_inode_number = ~0ULL;
  }
}

static __always_inline struct io_key key_for(const struct task_state* state, __u32 call, long result) {
  return (struct io_key){state->key, state->io_file_key, call & CALL_INDEX_MASK, result < 0 ? -result : 0};
}

// `entry` is the key's, or null if it has none yet.
static __always_inline void add_call(void* active, const struct io_key* key, struct io_totals* entry,
                                     const struct io_totals* call) {
  if (!entry) {
    bpf_map_update_elem(active, key, &empty_value, BPF_NOEXIST);
    entry = bpf_map_lookup_elem(active, key);
  }
  // A full table has an entry ready for each call, failed or not.
  if (!entry)
    entry = bpf_map_lookup_elem(active, &(struct io_key){.call = key->call, .error = key->error != 0});
  if (!entry) return count_lost();
  __sync_fetch_and_add(&entry->calls, 1);
  __sync_fetch_and_add(&entry->requested_bytes, call->requested_bytes);
  __sync_fetch_and_add(&entry->wait_ns, call->wait_ns);
  if (call->bytes) __sync_fetch_and_add(&entry->bytes, call->bytes);
}

SEC("tp_btf/sys_exit")
int BPF_PROG(on_return, void* registers, long result) {
  struct task_struct* task = current_task();
  const __u32 call = call_of(task, number_of(registers));
  if (!call) return 0;
  struct task_state* state = watched_state(task);
  void* active = active_table();
  if (!state || !active || state->io_since_ns < loaded_ns) return 0;
  const __u64 waited = bpf_ktime_get_ns() - state->io_since_ns;
  state->io_since_ns = 0;
  if (is_32_bit(task)) result = (int)result;

  const struct io_key key = key_for(state, call, result);
  struct io_totals* entry = bpf_map_lookup_elem(active, &key);
  if (!entry && key.file > FILE_PIPE) name_file(state->io_file);
  if (!IS_RESTART_CODE(result)) {
    add_call(active, &key, entry,
             &(struct io_totals){1, state->io_requested_bytes, result > 0 ? result : 0, waited});
    return 0;
  }
  state->io_interrupted_call = call;
  state->io_interrupted_code = result;
  state->io_interrupted_ns = waited;
  state->io_since_ns = INTERRUPTED;
  return 0;
}

SEC("tp_btf/signal_deliver")
int BPF_PROG(on_signal, int number, void* details, struct k_sigaction___io* action) {
  struct task_struct* task = current_task();
  struct task_state* state = watched_state(task);
  if (!state || state->io_since_ns != INTERRUPTED) return 0;
  if ((__u64)BPF_CORE_READ(action, sa.sa_handler) <= LAST_NON_HANDLER) return 0;
  state->io_since_ns = 0;
  const __u64 flags = BPF_CORE_READ(action, sa.sa_flags);
  void* active = active_table();
  if (!active || !FAILS_WHEN_HANDLED(state->io_interrupted_code, flags)) return 0;
  const struct io_key key = key_for(state, state->io_interrupted_call, -INTERRUPTED_ERROR);
  add_call(active, &key, 0, &(struct io_totals){1, state->io_requested_bytes, 0, state->io_interrupted_ns});
  return 0;
}

SEC("tp_btf/sys_enter")
int BPF_PROG(on_call, void* registers, long number) {
  struct task_struct* task = current_task();
  const __u32 call = call_of(task, number);
  if (!call) return 0;
  struct task_state* state = watched_or_outsider(task);
  if (!state) return 0;
  const struct arguments arguments = arguments_of(registers, is_32_bit(task));
  struct vector vector = {arguments.buffer, is_32_bit(task) ? 4 : 8, 0};
  if (!(call & CALL_VECTOR)) {
    vector.total = (__s64)arguments.count > 0 ? arguments.count : 0;
  } else if (arguments.count <= MOST_VECTOR_PARTS) {
    REPEAT(arguments.count, MOST_VECTOR_PARTS, add_part, &vector);
  }
  state->io_requested_bytes = vector.total;
  note_file(state, file_at(task, arguments.fd));
  state->io_since_ns = bpf_ktime_get_ns();
  return 0;
}
