// Finds the mapping at an address and the page behind it, without taking a lock. The trees may change
// underfoot, so every result is checked against what it must point back to.
#pragma once

#include "bpf/tasks/names.bpf.h"

enum { MOST_TREE_LEVELS = 12, NODE_MASK = 255, MAPLE_LEAF = 1, MAPLE_ALLOCATION_RANGE = 3 };

static __always_inline bool is_tree_node(__u64 entry) { return (entry & 3) == 2 && entry > 4096; }

struct descent {
  __u64 entry;
  __u64 target;
};

static long maple_step(__u32 level, struct descent* descent) {
  const __u32 type = (descent->entry >> 3) & 15;
  struct maple_range_64* range = (void*)(descent->entry & ~(__u64)NODE_MASK);
  struct maple_arange_64* allocation_range = (void*)range;
  __u64 pivots[15] = {};
  __u64* slots = (void*)__builtin_preserve_access_index(&range->slot);
  if (type == MAPLE_ALLOCATION_RANGE) {
    bpf_core_read(pivots, 9 * sizeof(__u64), &allocation_range->pivot);
    slots = (void*)__builtin_preserve_access_index(&allocation_range->slot);
  } else {
    bpf_core_read(pivots, sizeof pivots, &range->pivot);
  }
  // A pivot is the last address of its slot. After the first, 0 stands for the end of the node.
  __u32 slot = 0;
  while (slot < 15 && pivots[slot] < descent->target && (slot == 0 || pivots[slot] != 0)) ++slot;
  descent->entry = read_word(slots + slot);
  return type == MAPLE_LEAF;
}

// Until Linux 6.1, mappings were in a red-black tree.
static long red_black_step(__u32 level, struct descent* descent) {
  struct rb_node* node = (void*)descent->entry;
  struct vm_area_struct* vma = (void*)CONTAINER_OF(node, struct vm_area_struct___early, vm_rb);
  const bool lower = descent->target < BPF_CORE_READ(vma, vm_start);
  if (!node || (!lower && descent->target < BPF_CORE_READ(vma, vm_end))) return 1;
  descent->entry = (__u64)(lower ? BPF_CORE_READ(node, rb_left) : BPF_CORE_READ(node, rb_right));
  return 0;
}

static __always_inline bool has_maple_tree(void) {
  return HAS(mm_struct, mm_mt.ma_root) && HAS(maple_range_64, pivot) && HAS(maple_range_64, slot) &&
         HAS(maple_arange_64, pivot) && HAS(maple_arange_64, slot);
}

static __always_inline bool has_red_black_tree(void) {
  return HAS(mm_struct___early, mm_rb.rb_node) && HAS(vm_area_struct___early, vm_rb) &&
         HAS(rb_node, rb_left) && HAS(rb_node, rb_right);
}

// Without these, faults are counted and timed, but their files are unknown.
static __always_inline bool can_find_mappings(void) {
  return HAS(vm_area_struct, vm_start) && HAS(vm_area_struct, vm_end) && HAS(vm_area_struct, vm_mm) &&
         HAS(vm_area_struct, vm_flags) && HAS(vm_area_struct, anon_vma) && HAS(vm_area_struct, vm_pgoff) &&
         HAS(vm_area_struct, vm_file) && HAS(file, f_mapping);
}

static __always_inline struct vm_area_struct* walk_to_mapping(struct task_struct* task, __u64 address) {
  enum { MOST_RED_BLACK_LEVELS = 40 };
  struct mm_struct* mm = BPF_CORE_READ(task, mm);
  struct descent descent = {0, address};
  if (has_maple_tree()) {
    descent.entry = (__u64)BPF_CORE_READ(mm, mm_mt.ma_root);
    if (is_tree_node(descent.entry)) REPEAT(MOST_TREE_LEVELS, MOST_TREE_LEVELS, maple_step, &descent);
  } else if (has_red_black_tree()) {
    descent.entry = (__u64)BPF_CORE_READ((struct mm_struct___early*)mm, mm_rb.rb_node);
    REPEAT(MOST_RED_BLACK_LEVELS, MOST_RED_BLACK_LEVELS, red_black_step, &descent);
    descent.entry = (__u64)CONTAINER_OF(descent.entry, struct vm_area_struct___early, vm_rb);
  } else {
    return 0;
  }
  struct vm_area_struct* vma = (void*)descent.entry;
  const bool fits = BPF_CORE_READ(vma, vm_mm) == mm && BPF_CORE_READ(vma, vm_start) <= address &&
                    address < BPF_CORE_READ(vma, vm_end);
  return fits ? vma : 0;
}

static long take_mapping(struct task_struct* task, struct vm_area_struct* vma, struct descent* descent) {
  descent->entry = read_word(&(__u64){(__u64)vma});
  return 0;
}

static __always_inline struct vm_area_struct* find_mapping(struct task_struct* task, __u64 address) {
  struct vm_area_struct* vma = walk_to_mapping(task, address);
  if (vma) return vma;
#ifdef BASIC_BPF
  return walk_to_mapping(task, address);
#else
  // This fails whenever another thread wants mmap_lock.
  struct descent descent = {0, address};
  return bpf_find_vma(task, address, take_mapping, &descent, 0) == 0 ? (void*)descent.entry : 0;
#endif
}

// A process joins this list when its first page goes to swap.
static __always_inline bool has_swapped(struct mm_struct* mm) {
  return !HAS(mm_struct, mmlist.next) ||
         READ(mm, mmlist.next) != __builtin_preserve_access_index(&mm->mmlist);
}

static long xarray_step(__u32 level, struct descent* descent) {
  if (!is_tree_node(descent->entry)) return 1;
  struct xa_node* node = (void*)(descent->entry - 2);
  __u64* slots = (void*)__builtin_preserve_access_index(&node->slots);
  const __u64 slot_count = bpf_core_field_size(node->slots) / sizeof(__u64);
  descent->entry = read_word(slots + ((descent->target >> BPF_CORE_READ(node, shift)) & (slot_count - 1)));
  // A large folio's further slots name the one that holds it.
  if ((descent->entry & 3) == 2 && descent->entry < 4 * slot_count)
    descent->entry = read_word(slots + (descent->entry >> 2));
  return 0;
}

static __always_inline struct page* find_page(struct address_space* mapping, __u64 index) {
  if (!HAS(address_space, i_pages.xa_head) || !HAS(xa_node, slots) || !HAS(xa_node, shift) ||
      !HAS(page, mapping))
    return 0;
  struct descent descent = {(__u64)BPF_CORE_READ(mapping, i_pages.xa_head), index};
  REPEAT(MOST_TREE_LEVELS, MOST_TREE_LEVELS, xarray_step, &descent);
  struct page* page = (void*)descent.entry;
  return (descent.entry & 3) == 0 && BPF_CORE_READ(page, mapping) == mapping ? page : 0;
}

static __always_inline struct cgroup* cgroup_if_memcg(struct mem_cgroup* memcg) {
  if (!HAS(mem_cgroup, css.cgroup) || !HAS(cgroup, subsys)) return 0;
  struct cgroup* cgroup = BPF_CORE_READ(memcg, css.cgroup);
  return cgroup && memory_controller(__builtin_preserve_access_index(&cgroup->subsys)) == memcg ? cgroup : 0;
}

// A page points at its memory cgroup, or in newer kernels at an obj_cgroup that does.
static __always_inline struct cgroup* charged_cgroup_of(struct page* page) {
  struct page___early* early = (void*)page;
  if (bpf_core_field_exists(early->mem_cgroup)) return cgroup_if_memcg(BPF_CORE_READ(early, mem_cgroup));
  if (!page || !bpf_core_field_exists(page->memcg_data)) return 0;
  void* charged = (void*)(BPF_CORE_READ(page, memcg_data) & ~7UL);
  struct cgroup* cgroup = cgroup_if_memcg(charged);
  if (cgroup || !bpf_core_field_exists(((struct obj_cgroup*)charged)->memcg)) return cgroup;
  return cgroup_if_memcg(BPF_CORE_READ((struct obj_cgroup*)charged, memcg));
}
