#pragma once

#include "collectors/userspace/runtimes/runtime.hpp"

namespace kerntop::hotspot {

// Where this JVM keeps things, as its own table gHotSpotVMStructs says: the offset of a member, or the
// address of a variable. Those that a version lacks are 0.
struct Layout {
  uint64_t version;
  // Threads.
  uint64_t thread_list, list_length, list_threads;
  uint64_t os_thread, thread_object, pending_monitor, stack_base, stack_size, owner_id, lock_stack, anchor;
  uint64_t os_state, os_id, lock_stack_top, lock_stack_base;
  uint64_t monitor_owner, monitor_object, monitor_stack_locker;
  // Objects and classes. The bases, the shifts and the flags are values.
  uint64_t oop_base, oop_shift, class_base, class_shift, narrow_oops, narrow_classes, compact_headers,
      moves_unseen;
  uint64_t class_name, class_super, class_constants, class_fields, class_field_count, class_field_stream,
      constants_bytes;
  // Code.
  uint64_t code_heaps, heap_memory, heap_segment_map, heap_segment_shift, space_low, space_high, block_bytes;
  uint64_t blob_name, blob_frame_words, blob_method, method_constant, method_constants, method_name,
      constants_holder;
  uint64_t counters;

  // Throws Failure, also for a version that is not known.
  static Layout find(Process& process);
};

}  // namespace kerntop::hotspot
