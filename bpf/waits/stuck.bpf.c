// Looks into waits that are under way. But for the hooks on file locks, each program runs only when user
// space asks.
#include "bpf/waits/memory.bpf.h"
#include "bpf/waits/openers.bpf.h"
#include "bpf/waits/refusals.bpf.h"
#include "bpf/waits/threads.bpf.h"
