// Copies the kernel's structures for user space, which knows their shapes from BTF.
#pragma once

#include "bpf/locks/lock_facts.bpf.h"
#include "bpf/waits/stuck.h"

__u64 peek_address;
__u64 peek_size;
__u64 peeked[PEEK_WORDS];

__u64 lock_waiter;
struct lock_identity lock_in_question;

SEC("raw_tp")
int peek(void* context) {
  __u64 size = peek_size;
  barrier_var(size);
  return size > PEEK_BYTES || bpf_probe_read_kernel(peeked, size, (void*)peek_address) != 0;
}

static long gather_step(__u32 index, void* unused) {
  __u64* word = &peeked[index % PEEK_WORDS];
  *word = read_word((void*)*word);
  return 0;
}

// Replaces each of `peek_size` addresses with the word there, or with 0.
SEC("raw_tp")
int gather(void* context) {
  REPEAT(peek_size, PEEK_WORDS, gather_step, 0);
  return 0;
}

SEC("raw_tp")
int identify_lock(void* context) {
  identify((void*)lock_waiter, lock_in_question.address, lock_in_question.type, &lock_in_question);
  return 0;
}
