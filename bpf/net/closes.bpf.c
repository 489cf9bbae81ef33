// Sends each TCP connection's last figures, which no walk would see.
#include "bpf/net/socket_record.bpf.h"
#include "bpf/tasks/task_state.bpf.h"

enum { RING_BYTES = 4 << 20 };

struct {
  __uint(type, BPF_MAP_TYPE_RINGBUF);
  __uint(max_entries, RING_BYTES);
} events SEC(".maps");

// The ports of connections that ended in an interrupt, by their sock, until a process closes them.
struct {
  __uint(type, BPF_MAP_TYPE_LRU_HASH);
  __uint(max_entries, 8192);
  __type(key, __u64);
  __type(value, __u16[2]);
} unclaimed SEC(".maps");

static __always_inline __u64 current_process(void) {
  struct task_struct* task = current_task();
  return READ(task, flags) & PROCESS_KERNEL_THREAD ? 0 : probed_key_of(READ(task, group_leader));
}

static __always_inline struct socket_event* new_event(void) {
  struct socket_event* event = bpf_ringbuf_reserve(&events, sizeof *event, 0);
  if (!event) count_lost();
  return event;
}

// The reader is woken only when the ring is filling up.
static __always_inline void send_event(struct socket_event* event) {
  const bool is_filling =
      bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA) > bpf_ringbuf_query(&events, BPF_RB_RING_SIZE) / 4;
  bpf_ringbuf_submit(event, is_filling ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

SEC("tp_btf/inet_sock_set_state")
int on_state(__u64* arguments) {
  struct sock___net* sock = (void*)read_word(&arguments[0]);
  const int before = arguments[1], after = arguments[2];
  charge(PRICE_OF_GLANCE);
  if (after != SOCKET_CLOSE && after != SOCKET_FIN_WAIT1 && after != SOCKET_LAST_ACK) return 0;
  if (before == SOCKET_CLOSE || before == SOCKET_LISTEN || BPF_CORE_READ(sock, sk_protocol) != PROTOCOL_TCP)
    return 0;
  charge(PRICE_OF_CONNECTION_END);
  struct socket_event* event = new_event();
  if (!event) return 0;
  struct socket_record* record = &event->record;
  read_common(sock, record);
  read_addresses(sock, record);
  read_connection(sock, record);
  record->state = before;
  event->type = after == SOCKET_CLOSE ? SOCKET_EVENT_END : SOCKET_EVENT_SHUTDOWN;
  // While a task has the socket locked, interrupts leave their work on it to that task.
  const bool in_task = BPF_CORE_READ(sock, sk_lock.owned);
  event->process = in_task ? current_process() : 0;
  if (!in_task && after == SOCKET_CLOSE && !(record->flags & SOCKET_ORPHANED)) {
    const __u64 address = (__u64)sock;
    const __u16 ports[2] = {record->local_port, record->remote_port};
    bpf_map_update_elem(&unclaimed, &address, ports, BPF_ANY);
  }
  send_event(event);
  return 0;
}

SEC("tp_btf/tcp_destroy_sock")
int on_destroy(__u64* arguments) {
  const __u64 address = read_word(&arguments[0]);
  charge(PRICE_OF_GLANCE);
  const __u16* ports = bpf_map_lookup_elem(&unclaimed, &address);
  if (!ports) return 0;
  struct socket_event* event = new_event();
  if (event) {
    *event = (struct socket_event){SOCKET_EVENT_CLAIM, current_process(), {.sock = address}};
    event->record.local_port = ports[0];
    event->record.remote_port = ports[1];
    send_event(event);
  }
  bpf_map_delete_elem(&unclaimed, &address);
  return 0;
}
