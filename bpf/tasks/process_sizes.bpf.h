// The pages of an address space, by the kernel's own counts.
#pragma once

#include "bpf/common/kernel_types.h"

enum mm_counter { PAGES_OF_FILES, PAGES_ANONYMOUS, PAGES_SWAPPED, PAGES_OF_SHMEM };

static __always_inline bool knows_process_sizes(void) {
  return HAS(mm_struct___atomic, rss_stat.count) || HAS(mm_struct, rss_stat[0].count);
}

// The counters became per-CPU in Linux 6.2, and can be a little below 0.
#define COUNTED_PAGES(mm, index)                                                  \
  ({                                                                              \
    struct mm_struct___atomic* early = (void*)(mm);                               \
    const __s64 count = HAS(mm_struct___atomic, rss_stat.count)                   \
                            ? BPF_CORE_READ(early, rss_stat.count[index].counter) \
                            : READ_IF_THERE(mm, rss_stat[index].count);           \
    count > 0 ? count : 0;                                                        \
  })
