// The floor for timing lock waits: the same two hooks, doing nothing.
#include "bpf/kernel_types.h"

SEC("tp_btf/contention_begin")
int on_begin(void* context) { return 0; }

SEC("tp_btf/contention_end")
int on_end(void* context) { return 0; }
