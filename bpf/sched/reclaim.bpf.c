// Marks the stretches in which a task reclaims or compacts memory itself.
#include "bpf/tasks/task_state.bpf.h"

static __always_inline int begin(bool compaction) {
  charge(PRICE_OF_RECLAIM);
  struct task_struct* task = current_task();
  struct task_state* state = watched_state(task);
  if (!state || state->reclaim_depth++ != 0) return 0;
  state->compacts_on_request = compaction && !(READ(task, flags) & PROCESS_RECLAIMING);
  begin_cpu_stall(state, CPU_RECLAIM, bpf_ktime_get_ns());
  return 0;
}

static __always_inline int end(void) {
  struct task_state* state = watched_state(current_task());
  if (state && state->reclaim_depth && --state->reclaim_depth == 0)
    end_cpu_stall(state, CPU_RECLAIM, bpf_ktime_get_ns());
  return 0;
}

// Programs attach in this order. The end goes first, so that no stretch is left open.
#define STRETCH(name, compaction)                 \
  SEC("tp_btf/" #name "_end")                     \
  int name##_end(void* context) { return end(); } \
  SEC("tp_btf/" #name "_begin")                   \
  int name##_begin(void* context) { return begin(compaction); }

STRETCH(mm_vmscan_direct_reclaim, false)
STRETCH(mm_vmscan_memcg_reclaim, false)
STRETCH(mm_vmscan_node_reclaim, false)
STRETCH(mm_compaction, true)
