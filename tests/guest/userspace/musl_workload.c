// A thread that waits for a mutex in a program that uses musl. It prints {} when it is ready.
#include <pthread.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, used))

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
static volatile long work_done;

// Leaves return addresses on the stack, where the later calls do not overwrite them all.
NAMED static void rehearse(int depth) {
  work_done = depth > 0 ? (rehearse(depth - 1), work_done) : getppid();
}

NAMED static void post_entry(void) {
  rehearse(6);
  work_done = pthread_mutex_lock(&ledger_lock);
}

NAMED static void* clerk(void* unused) {
  post_entry();
  return unused;
}

NAMED static void take_order(void) {
  char byte = 0;
  work_done = read(STDIN_FILENO, &byte, 1);
}

int main(void) {
  pthread_t thread;
  pthread_mutex_lock(&ledger_lock);
  pthread_create(&thread, NULL, clerk, NULL);
  work_done = write(STDOUT_FILENO, "{}\n", 3);
  take_order();
  return 0;
}
