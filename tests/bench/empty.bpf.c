// The floor for each cost: hooks on the same tracepoints that do nothing, or next to nothing.
#include "bpf/common/kernel_types.h"

SEC("raw_tp")
int nothing(void* context) { return 0; }

// No wait can be timed with less.
SEC("raw_tp")
int read_clock(void* context) { return bpf_ktime_get_ns() == 0; }
