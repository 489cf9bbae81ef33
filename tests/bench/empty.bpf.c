// The floor for timing lock waits and faults: the same hooks, doing nothing.
#include "bpf/kernel_types.h"

SEC("tp_btf/contention_begin")
int on_begin(void* context) { return 0; }

SEC("tp_btf/contention_end")
int on_end(void* context) { return 0; }

SEC("tp_btf/page_fault_user")
int on_fault(void* context) { return 0; }
