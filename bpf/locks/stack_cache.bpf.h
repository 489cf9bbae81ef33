// Saves a waiter's stack without unwinding it, where it is one that this CPU saw at the same lock before.
//
// A frame's size follows from the return address below it. So if each return address of a known stack is
// still in its slot, counting up from the hook's own frame, this is that stack.
#pragma once

#include "bpf/locks/lock_facts.bpf.h"

enum {
  KERNEL_STACK_BYTES = 16384,
  // A run queue's lock is reached in many ways.
  STACKS_A_SHELF = 16,
  SHELVES = 8,
  STACK_WORDS = 512,
  // The frames of the program and of its caller lie below the tracepoint's arguments, and are always the
  // same.
  MOST_OWN_FRAMES = 5,
  // Finding the slots costs more than unwinding, which must not be wasted on stacks that never repeat.
  MISSES_TO_A_SEARCH = 16,
};

struct known_stack {
  __u64 hash;
  __u64 digest;  // of the return addresses that have slots
  __u32 saved_in_round;
  __u16 first;  // the frames that have slots
  __u16 end;
  __u16 slots[STACK_DEPTH];  // in words above the tracepoint's arguments
};

// One of a stack's outer return addresses. It tells which stack is worth comparing whole.
struct landmark {
  __u32 low_bits;
  __u16 slot;
  __u16 has_served;  // since its place last came up for replacement
};

struct shelf {
  struct landmark landmarks[STACKS_A_SHELF];
  struct known_stack known[STACKS_A_SHELF];
  __u32 next;   // to be replaced
  __u32 reach;  // no slot lies this far up
};

struct stack_cache {
  struct shelf shelves[SHELVES];  // by the lock's address
  __u64 bottom;
  __u64 limit;  // the lowest address of the task's stack
  __u32 misses;
  __u64 words[STACK_WORDS];  // a copy of the stack, where it cannot be read directly
};

struct {
  __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
  __uint(max_entries, 1);
  __type(key, __u32);
  __type(value, struct stack_cache);
} stack_caches SEC(".maps");

// User space raises this whenever it has taken the saved stacks away.
__u32 stacks_round = 0;

#if defined(BASIC_BPF) || !defined(__TARGET_ARCH_x86)

// arm64 unwinds cheaply, by frame pointers, and signs the return addresses on its stack.
static __always_inline __u64 save_wait_stack(void* context, struct task_struct* task, __u64 lock) {
  return save_stack(context);
}

#else

// Makes the stack's first `count` words ready for word_in().
static __always_inline bool fetch_words(struct stack_cache* cache, __u64 count) {
  if (has_direct_loads()) return true;
  barrier_var(count);
  // The verifier cannot see that the caller has checked the count.
  return count <= STACK_WORDS &&
         bpf_probe_read_kernel(cache->words, count * sizeof(__u64), (void*)cache->bottom) == 0;
}

static __always_inline __u64 word_in(const struct stack_cache* cache, __u32 slot) {
  if (has_direct_loads()) return load_word_directly((__u64*)cache->bottom + slot);
  return cache->words[slot % (__u32)STACK_WORDS];
}

static __always_inline const struct kernel_stack* frames_of(const struct known_stack* known) {
  // Linux 6.1 takes no key that lies in a function's argument.
  const __u64 hash = known->hash;
  return bpf_map_lookup_elem(&stacks, &hash);
}

static __always_inline bool is_saved(struct known_stack* known) {
  const __u32 round = stacks_round;
  if (known->saved_in_round != round && !frames_of(known)) return false;
  known->saved_in_round = round;
  return true;
}

// A hash of what is in the stack's slots now.
VERIFIED_ONCE __u64 digest_of_slots(const struct stack_cache* cache, const struct known_stack* known) {
  if (!cache || !known) return 0;
  __u64 digest = 0;
#pragma nounroll
  for (__u32 frame = 0; frame < STACK_DEPTH && frame < known->end; ++frame) {
    if (frame >= known->first) digest = mix(digest, word_in(cache, known->slots[frame]));
  }
  return digest;
}

// The place of the present stack, which is `words` long, or STACKS_A_SHELF.
VERIFIED_ONCE __u32 place_on(const struct shelf* shelf, struct stack_cache* cache, __u64 words) {
  if (!shelf || !cache || !fetch_words(cache, words < shelf->reach ? words : shelf->reach))
    return STACKS_A_SHELF;
#pragma nounroll
  for (__u32 place = 0; place < STACKS_A_SHELF; ++place) {
    const struct landmark landmark = shelf->landmarks[place];
    if (landmark.low_bits && landmark.slot < words &&
        (__u32)word_in(cache, landmark.slot) == landmark.low_bits &&
        digest_of_slots(cache, &shelf->known[place]) == shelf->known[place].digest)
      return place;
  }
  return STACKS_A_SHELF;
}

struct slot_search {
  struct stack_cache* cache;
  struct known_stack* known;
  const struct kernel_stack* stack;
};

static long find_slot(__u32 slot, struct slot_search* search) {
  struct known_stack* known = search->known;
  const __u64* frames = search->stack->frames;
  const __u64 word = word_in(search->cache, slot);
  if (!word) return false;
  if (!known->end) {
    for (__u32 frame = 0; frame < MOST_OWN_FRAMES; ++frame) {
      if (word != frames[frame]) continue;
      known->first = frame;
      known->slots[frame] = slot;
      known->end = frame + 1;
      break;
    }
    return false;
  }
  __u64 next = known->end;
  barrier_var(next);
  // An earlier call has left a copy of this return address, so it is not known which slot is the real one.
  if (word == frames[(next - 1) % STACK_DEPTH]) {
    known->end = 0;
    return true;
  }
  if (next >= STACK_DEPTH || word != frames[next]) return false;
  known->slots[next] = slot;
  known->end = next + 1;
  return false;
}

VERIFIED_ONCE int learn_slots(struct stack_cache* cache, struct known_stack* known, __u64 words) {
  if (!cache || !known) return 0;
  known->end = 0;
  struct slot_search search = {cache, known, frames_of(known)};
  if (!search.stack) return 0;
  bpf_loop(words, find_slot, &search, 0);
  __u64 end = known->end;
  barrier_var(end);
  if (end >= STACK_DEPTH) return 0;
  // The kernel may put a gap of random size below the outermost frame, which is its entry from user space.
  known->end = end > known->first + 1U && !search.stack->frames[end] ? end - 1 : 0;
  return 0;
}

VERIFIED_ONCE int shelve(struct stack_cache* cache, struct shelf* shelf, __u64 hash, __u64 words) {
  if (!cache || !shelf) return 0;
  const __u32 place = shelf->next % STACKS_A_SHELF;
  // The many rare stacks must not push out the few frequent ones.
  if (shelf->landmarks[place].has_served) {
    shelf->landmarks[place].has_served = false;
    shelf->next++;
    return 0;
  }
  if (!fetch_words(cache, words)) return 0;
  struct known_stack* known = &shelf->known[place];
  known->hash = hash;
  known->saved_in_round = 0;
  shelf->landmarks[place].low_bits = 0;
  learn_slots(cache, known, words);
  if (known->end < known->first + 2) return 0;
  // The very last is the same for every system call.
  const __u32 slot = known->slots[(known->end - 2) % (__u32)STACK_DEPTH];
  known->digest = digest_of_slots(cache, known);
  shelf->landmarks[place] = (struct landmark){word_in(cache, slot), slot};
  const __u32 outermost = known->slots[(known->end - 1) % (__u32)STACK_DEPTH];
  if (outermost >= shelf->reach) shelf->reach = outermost + 1;
  shelf->next++;
  return 0;
}

static __always_inline __u64 save_wait_stack(void* context, struct task_struct* task, __u64 lock) {
  const __u32 zero = 0;
  struct stack_cache* cache = bpf_map_lookup_elem(&stack_caches, &zero);
  if (!cache) return 0;
  // By way of memory, the verifier lets a pointer become a number. Some take a void* for a number anyway, but
  // not that of Linux 6.18.
  *(volatile __u64*)&cache->bottom = (__u64)context;
  *(volatile __u64*)&cache->limit = (__u64)task->stack;
  const __u64 top = *(volatile __u64*)&cache->limit + KERNEL_STACK_BYTES;
  const __u64 words = (top - *(volatile __u64*)&cache->bottom) / sizeof(__u64);
  struct shelf* shelf = &cache->shelves[mix(0, lock) % SHELVES];
  // An interrupt has a stack of its own.
  const bool within_reach = words <= STACK_WORDS;
  __u64 place = within_reach ? place_on(shelf, cache, words) : STACKS_A_SHELF;
  barrier_var(place);
  if (place < STACKS_A_SHELF && is_saved(&shelf->known[place])) {
    shelf->landmarks[place].has_served = true;
    return shelf->known[place].hash;
  }
  const __u64 hash = save_stack(context);
  if (place < STACKS_A_SHELF) {
    // The hash covers this program's own frame, and the compiler may have made two calls of the one above.
    shelf->known[place].hash = hash;
  } else if (within_reach && cache->misses++ % MISSES_TO_A_SEARCH == 0) {
    shelve(cache, shelf, hash, words);
  }
  return hash;
}

#endif
