// Adds a wait for a lock to its entry in a table.
#pragma once

#include "bpf/common/kernel_types.h"
#include "bpf/locks/locks.h"

// In the model's histogram.
static __always_inline __u64 bucket_of(__u64 waited) {
  const __u32 octave = log2_floor(waited | 8);
  __u64 bucket = octave * 8 + ((waited >> (octave - 3)) & 7);
  barrier_var(bucket);
  return bucket;
}

// `shared` is whether another CPU may be writing to the entry.
static __always_inline void add_wait(struct lock_waits* entry, __u64 waited, __u64 bucket, bool shared) {
  if (entry->count == 0 || waited < entry->min_ns) entry->min_ns = waited;
  if (waited > entry->max_ns) entry->max_ns = waited;
  if (shared) {
    __sync_fetch_and_add(&entry->count, 1);
    __sync_fetch_and_add(&entry->wait_ns, waited);
    __sync_fetch_and_add(&entry->buckets[bucket % BAND_BUCKETS], 1);
  } else {
    entry->count++;
    entry->wait_ns += waited;
    entry->buckets[bucket % BAND_BUCKETS]++;
  }
}
