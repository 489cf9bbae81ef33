// Looks into waits that are under way. Nothing here is a hook: each program runs only when user space asks.
#include "bpf/waits/memory.bpf.h"
#include "bpf/waits/openers.bpf.h"
#include "bpf/waits/threads.bpf.h"
