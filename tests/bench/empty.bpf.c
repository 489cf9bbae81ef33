// The floor for each cost: the same hooks, doing nothing.
#include "bpf/kernel_types.h"

SEC("tp_btf/contention_begin")
int on_begin(void* context) { return 0; }

SEC("tp_btf/contention_end")
int on_end(void* context) { return 0; }

SEC("tp_btf/sched_switch")
int on_switch(void* context) { return 0; }

SEC("tp_btf/sched_wakeup")
int on_wakeup(void* context) { return 0; }

SEC("tp_btf/sys_enter")
int on_call(void* context) { return 0; }

SEC("tp_btf/sys_exit")
int on_return(void* context) { return 0; }
