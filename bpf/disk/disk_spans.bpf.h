// Follows counts that the kernel keeps anyway, so that user space learns how far each has grown.
#pragma once

#include "bpf/common/kernel_types.h"
#include "bpf/disk/disk.h"

struct span_map {
  __uint(type, BPF_MAP_TYPE_HASH);
  __uint(max_entries, 1024);
  __type(key, struct device_key);
  __type(value, struct count_span);
};

static __always_inline void note_count(struct span_map* map, __u64 who, __u32 device, __u64 count) {
  const struct device_key key = {who, device, 0};
  struct count_span* known = bpf_map_lookup_elem(map, &key);
  if (known) {
    known->latest = count;
    return;
  }
  const struct count_span span = {count, count};
  bpf_map_update_elem(map, &key, &span, BPF_NOEXIST);
}
