// The table that an object's programs add to. User space swaps in an empty one at each tick, so a
// table is never read while it is written. Without one, nothing is added up.
#pragma once

#include "bpf/common/kernel_types.h"

#define DEFINE_TABLE(key_type, value_type)                                                              \
  struct table_shape {                                                                                  \
    __uint(type, BPF_MAP_TYPE_HASH);                                                                    \
    __uint(max_entries, 1);                                                                             \
    __uint(key_size, sizeof(key_type));                                                                 \
    __uint(value_size, sizeof(value_type));                                                             \
  };                                                                                                    \
  struct {                                                                                              \
    __uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);                                                           \
    __uint(max_entries, 1);                                                                             \
    __type(key, __u32);                                                                                 \
    __array(values, struct table_shape);                                                                \
  } table SEC(".maps");                                                                                 \
  static const key_type other_key;                                                                      \
  static const value_type empty_value;                                                                  \
  static __always_inline void* active_table(void) {                                                     \
    const __u32 zero = 0;                                                                               \
    return bpf_map_lookup_elem(&table, &zero);                                                          \
  }                                                                                                     \
  /* Adds the key. In a full table, returns the entry under the all-zero key, which is always there. */ \
  static __always_inline value_type* new_entry(void* active, const key_type* key) {                     \
    bpf_map_update_elem(active, key, &empty_value, BPF_NOEXIST);                                        \
    value_type* entry = bpf_map_lookup_elem(active, key);                                               \
    return entry ? entry : bpf_map_lookup_elem(active, &other_key);                                     \
  }
