// A program without a C library, so that a capture of it is small and holds nothing but its own code. It
// waits below functions without frame pointers. With an argument, its innermost frames have no frame
// information either, as in musl, and cover the return addresses that an earlier call has left.
#define NAMED __attribute__((noinline, used))

long ledger_lock[5];
static volatile long work_done;

void library_start(void (*function)(long), long argument);
void library_wait(void);
void library_return(void);

__asm__(
    ".text\n"
    ".globl _start, library_start, library_wait, library_return\n"
    ".type library_start, @function; .type library_wait, @function; .type library_pause, @function\n"
    "_start: mov (%rsp), %rsi; lea run(%rip), %rdi; xor %ebp, %ebp; call library_start\n"
    "library_start: push %rdi; mov %rdi, %rax; mov %rsi, %rdi; call *%rax; hlt\n"
    ".size library_start, . - library_start\n"
    "library_return: ret\n"
    "library_wait: sub $200, %rsp; call library_pause; hlt\n"
    ".size library_wait, . - library_wait\n"
    "library_pause: mov $34, %eax; syscall; hlt\n"
    ".size library_pause, . - library_pause\n");

static inline __attribute__((always_inline)) void wait_for_ever(void) {
  long result = 34;  // pause()
  __asm__ volatile("syscall" : "+a"(result) : : "rcx", "r11", "memory");
  work_done = result;
}

NAMED static void rehearse(int depth) {
  if (depth > 0) {
    rehearse(depth - 1);
  } else {
    library_return();
  }
  work_done = depth;
}

NAMED static void post_entry(long in_library) {
  rehearse(5);
  if (in_library) library_wait();
  wait_for_ever();
}

NAMED static void audit(long in_library) {
  volatile char scratch[3000];
  scratch[0] = 1;
  post_entry(in_library);
  work_done = scratch[0];
}

NAMED void run(long arguments) {
  audit(arguments > 1);
  work_done = 0;
}
