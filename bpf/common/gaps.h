// What a program leaves out on a kernel that lacks some field. An object that can do without any of these has
// a program named `gaps`, which returns the bits of those that it has to.
#pragma once

// clang-format off
#define KERNEL_GAPS(GAP)                                                 \
  GAP(REQUEST_FILES, "the files and the writers behind block requests")  \
  GAP(REQUEST_CGROUPS, "the cgroups of block requests")                  \
  GAP(IO_LIMITS, "what io.max and io.cost hold back")                    \
  GAP(CPU_LIMITS, "cgroups' CPU quotas")                                 \
  GAP(MEMORY_LIMITS, "cgroups' memory limits")                           \
  GAP(TASK_LIMITS, "the limits on tasks and descriptors")                \
  GAP(PROCESS_SIZES, "the sizes of processes")                           \
  GAP(EXIT_STATUSES, "how processes end")                                \
  GAP(NAMESPACES, "other network and mount namespaces")                  \
  GAP(OPEN_FILES, "what descriptors are, and the memory behind them")    \
  GAP(ACCEPT_QUEUES, "how long connections have waited to be accepted")  \
  GAP(INCOMING_LOSS, "what is lost on the way to this machine")          \
  GAP(UNIX_SOCKETS, "the peers and the paths of unix sockets")           \
  GAP(EPOLL_SETS, "which epoll sets watch a socket")
// clang-format on

#define NUMBER_GAP(name, words) GAP_##name,
enum kernel_gap { KERNEL_GAPS(NUMBER_GAP) };
#undef NUMBER_GAP

#define GAP_UNLESS(name, is_known) ((is_known) ? 0U : 1U << GAP_##name)
