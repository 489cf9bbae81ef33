// Workloads with known answers, for the kernel tests and the benchmarks.
//
// Most say "ready", wait for a line on standard input, do their work and print what they measured as JSON.
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/mempolicy.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <thread>
#include <vector>

#include "tests/guest/workload_support.hpp"

namespace workload {
namespace {

// PATH THREADS ROUNDS. A round is: write 10 to a pipe and 90 to the file, pwrite 50, writev 30, pread 64,
// read 10 of 200, preadv 30, a read of 7 that fails with EAGAIN and a write of 3 that fails with EBADF.
void io(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_RDWR | O_CREAT | O_TRUNC, 0600));
  await_go();
  in_threads(arguments.number(1), [&](long /*index*/) {
    std::array<int, 2> ends{};
    must(pipe2(ends.data(), O_NONBLOCK));
    std::array<char, 200> data{};
    const std::array<iovec, 2> parts{{{data.data(), 10}, {data.data(), 20}}};
    for (long round = 0; round < arguments.number(2); ++round) {
      must(write(ends[1], data.data(), 10) + write(file, data.data(), 90) + pwrite(file, data.data(), 50, 0));
      must(writev(file, parts.data(), 2) + pread(file, data.data(), 64, 0) + read(ends[0], data.data(), 200));
      must(preadv(file, parts.data(), 2, 0));
      must(-read(ends[0], data.data(), 7) - write(-1, data.data(), 3));
      if (round % 50 == 0) pause_for(0.05);
    }
  });
}

// A read that a signal interrupts `count` times and the kernel restarts, and that then returns one byte.
void restarts(const Arguments& arguments) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESTART;
  sigaction(SIGUSR1, &action, nullptr);
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  await_go();
  char byte = 0;
  std::thread reader([&] { must(read(ends[0], &byte, 1)); });
  for (long round = 0; round < arguments.number(0); ++round) {
    pause_for(0.05);
    pthread_kill(reader.native_handle(), SIGUSR1);
  }
  pause_for(0.05);
  must(write(ends[1], "x", 1));
  reader.join();
}

// COUNT: that many reads of 7 bytes from an empty pipe, each of which a signal ends with EINTR.
void interrupted(const Arguments& arguments) {
  struct sigaction action {};
  action.sa_handler = [](int) {};
  sigaction(SIGALRM, &action, nullptr);
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  await_go();
  const itimerval often{{0, 10'000}, {0, 10'000}};
  must(setitimer(ITIMER_REAL, &often, nullptr));
  std::array<char, 7> data{};
  for (long round = 0; round < arguments.number(0); ++round) must(-read(ends[0], data.data(), data.size()));
}

// COUNT: calls readv that often.
void read_vectors(const Arguments& arguments) {
  const int zeros = must(open("/dev/zero", O_RDONLY));
  char byte = 0;
  const iovec part{&byte, 1};
  for (long round = 0; round < arguments.number(0); ++round) must(readv(zeros, &part, 1));
}

// COUNT [WORKLOAD ARGUMENT]: a second thread does the above, and then execs that workload, or the above
// again.
void second_exec(const Arguments& arguments) {
  await_go();
  std::thread([&] {
    read_vectors(arguments);
    const bool other = arguments.size() > 1;
    must(execl("/proc/self/exe", "workload", other ? arguments.text(1) : "readv",
               arguments.text(other ? 2 : 0), nullptr));
  }).join();
}

// PATH: the main thread holds the file's inode lock from one line of input to the next.
void hold_itself(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_WRONLY | O_CREAT, 0600));
  const WithheldPage page;
  std::thread releaser([&] {
    page.await_reader();
    await_go();
    page.release();
    await_line();
  });
  must(pwrite(file, page.data(), 100, 0));
  releaser.join();
}

// COUNT: reads an eventfd that often, and a timerfd twice as often, in turns.
void anonymous(const Arguments& arguments) {
  const int event = must(eventfd(0, EFD_NONBLOCK));
  const int timer = must(timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK));
  await_go();
  uint64_t value = 0;
  for (long round = 0; round < arguments.number(0); ++round) {
    for (const int file : {event, timer, timer}) must(-read(file, &value, sizeof value));
  }
}

// COUNT: reads from that many different files.
void many_files(const Arguments& arguments) {
  await_go();
  char byte = 0;
  for (long index = 0; index < arguments.number(0); ++index) {
    const int file = must(memfd_create(fmt::format("file{}", index).c_str(), 0));
    must(read(file, &byte, 1));
    close(file);
  }
}

// MIB, in four steps: takes that much in small pages with holes between them, and lists some of their frames;
// migrates them and lists them again; lets khugepaged collapse them; frees them.
void scattered(const Arguments& arguments) {
  constexpr long kHuge = 2 << 20U;
  const long bytes = arguments.number(0) << 20U;
  const auto size = static_cast<size_t>(bytes);
  char* area = map_anonymous(2 * bytes + kHuge);
  madvise(area, 2 * size + kHuge, MADV_NOHUGEPAGE);
  char* memory = area + (kHuge - reinterpret_cast<intptr_t>(area) % kHuge) % kHuge;
  const int page_map = must(open("/proc/self/pagemap", O_RDONLY));
  const auto list_frames = [&] {
    std::string frames;
    for (long offset = 0; offset < bytes; offset += 16 * page_size()) {
      uint64_t entry = 0;
      must(pread(page_map, &entry, sizeof entry,
                 reinterpret_cast<intptr_t>(memory + offset) / page_size() * 8));
      frames += fmt::format("{}{}", frames.empty() ? "" : ",", entry & ((uint64_t{1} << 55U) - 1));
    }
    say(R"({"frames":[)" + frames + "]}");
    await_line();
  };
  await_go();
  for (long offset = 0; offset < bytes; offset += page_size()) memory[offset] = memory[bytes + offset] = 1;
  must(munmap(memory + bytes, size));
  list_frames();
  // No page is on a node of the empty set, so all of them move.
  must(syscall(SYS_mbind, memory, size, MPOL_LOCAL, nullptr, 0, MPOL_MF_MOVE));
  list_frames();
  must(madvise(memory, size, MADV_HUGEPAGE));
  await_go();
  must(munmap(memory, size));
  await_go();
}

// Reads 5 bytes, `count` times, the way that a 32-bit x86 program does.
void read_32_bit([[maybe_unused]] const Arguments& arguments) {
#ifdef __x86_64__
  void* buffer = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  const int zeros = must(open("/dev/zero", O_RDONLY));
  await_go();
  for (long round = 0; round < arguments.number(0); ++round) {
    long result = 3;
    asm volatile("int $0x80"
                 : "+a"(result)
                 : "b"(zeros), "c"(buffer), "d"(5)
                 : "memory", "r8", "r9", "r10", "r11");
    must(result);
  }
#endif
}

long major_faults() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_majflt;
}

// Touches each page, and reports the major faults and the time that this took.
void touch_and_report(const volatile char* memory, long pages) {
  const long before = major_faults();
  const long start = now_ns();
  for (long page = 0; page < pages; ++page) (void)memory[page * page_size()];
  say(fmt::format(R"({{"faults":{},"wait_ns":{}}})", major_faults() - before, now_ns() - start));
}

// PATH PAGES [churn|unlink]: faults in a file that is not cached.
void faults(const Arguments& arguments) {
  const long pages = arguments.number(1);
  const char* memory = map_cold_file(arguments.text(0), pages);
  if (arguments.is(2, "unlink")) unlink(arguments.text(0));
  std::atomic<bool> done{!arguments.is(2, "churn")};
  std::thread churner([&] {
    while (!done) munmap(map_anonymous(16 * page_size()), static_cast<size_t>(16 * page_size()));
  });
  await_go();
  touch_and_report(memory, pages);
  done = true;
  churner.join();
}

// PATH PAGES: fills the first half of an anonymous area, maps a cold file over the second, and goes on.
void remap(const Arguments& arguments) {
  const long pages = arguments.number(1);
  const auto bytes = static_cast<size_t>(pages * page_size());
  char* cold = map_cold_file(arguments.text(0), pages);
  char* memory = map_anonymous(2 * pages * page_size());
  madvise(memory, 2 * bytes, MADV_NOHUGEPAGE);
  await_go();
  std::fill_n(memory, bytes, 'x');
  touch_and_report(
      static_cast<char*>(mremap(cold, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, memory + bytes)), pages);
}

// anon|shared|private PAGES [PATH]: faults in memory that has been pushed out to swap. It must run in the
// cgroup /swapped.
void swap_in(const Arguments& arguments) {
  const long pages = arguments.number(1);
  const auto bytes = static_cast<size_t>(pages * page_size());
  int file = -1;
  if (arguments.is(0, "private"))
    must(ftruncate(file = must(open(arguments.text(2), O_RDWR | O_CREAT, 0600)), static_cast<off_t>(bytes)));
  const int flags = (arguments.is(0, "shared") ? MAP_SHARED : MAP_PRIVATE) | (file < 0 ? MAP_ANONYMOUS : 0);
  auto* memory = static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, file, 0));
  madvise(memory, bytes, MADV_NOHUGEPAGE);
  std::fill_n(memory, bytes, 'x');
  must(madvise(memory, bytes, MADV_PAGEOUT));
  // Pages stay in the swap cache until reclaim comes by a second time.
  pause_for(0.3);
  for (const char* limit : {"0", "max"}) std::ofstream("/sys/fs/cgroup/swapped/memory.high") << limit;
  await_go();
  touch_and_report(memory, pages);
}

// PATH PAGES: reads through a mapping for ever.
void thrash(const Arguments& arguments) {
  const volatile char* memory = map_cold_file(arguments.text(0), arguments.number(1));
  await_go();
  for (long page = 0;; page = (page + 7919) % arguments.number(1)) (void)memory[page * page_size()];
}

// THREADS SECONDS: spins on one CPU, and reports each thread's schedstat.
void spin(const Arguments& arguments) {
  pin_to(0);
  await_go();
  in_threads(arguments.number(0), [&](long /*index*/) {
    const long end = now_ns() + arguments.nanoseconds(1);
    while (now_ns() < end) {
    }
    long run = -1;
    long runnable = -1;
    std::ifstream("/proc/thread-self/schedstat") >> run >> runnable;
    say(fmt::format(R"({{"tid":{},"run_ns":{},"runnable_ns":{}}})", gettid(), run, runnable));
  });
}

// Two threads on one CPU pass a byte back and forth for ever.
void ping_pong(const Arguments& /*arguments*/) {
  const std::array<Pipe, 2> pipes;
  pin_to(0);
  await_go();
  pipes[0].send();
  in_threads(2, [&](size_t side) {
    for (;; pipes.at(1 - side).send()) pipes.at(side).receive();
  });
}

// MIB [huge]: a child touches that much and exits; reports its peak RSS as wait4 gives it.
void touch(const Arguments& arguments) {
  const long bytes = arguments.number(0) << 20U;
  const pid_t child = must(fork());
  if (child == 0) {
    prctl(PR_SET_NAME, "toucher");
    char* memory = map_anonymous(bytes);
    madvise(memory, static_cast<size_t>(bytes), arguments.is(1, "huge") ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    for (long offset = 0; offset < bytes; offset += page_size()) memory[offset] = 1;
    // Punching holes splits huge pages, whose parts are then freed one by one, and on another CPU.
    for (long offset = 0; arguments.is(1, "huge") && offset < bytes; offset += 512 * page_size())
      madvise(memory + offset, 4096, MADV_COLD);
    pin_to(sched_getcpu() == 0 ? 1 : 0);
    _exit(0);
  }
  rusage usage{};
  wait4(child, nullptr, 0, &usage);
  say(fmt::format(R"({{"pid":{},"peak_rss_bytes":{}}})", child, usage.ru_maxrss * 1024));
}

// COUNT: forks that many processes that exit at once; with 0, for ever.
void storm(const Arguments& arguments) {
  await_go();
  for (long count = 0; count < arguments.number(0) || arguments.number(0) == 0; ++count) {
    if (must(fork()) == 0) _exit(0);
    wait(nullptr);
  }
  say("{}");
}

// COUNT: that many threads that sleep.
void idle(const Arguments& arguments) {
  pthread_attr_t small{};
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10U);
  pthread_attr_setguardsize(&small, 0);
  const auto sleep = [](void* /*unused*/) -> void* {
    for (;;) pause();
  };
  for (long count = 0; count < arguments.number(0); ++count) {
    pthread_t thread{};
    errno = pthread_create(&thread, &small, sleep, nullptr);
    must(-errno);
  }
  await_go();
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  using namespace workload;  // NOLINT(google-build-using-namespace)
  Workloads all = lock_workloads();
  all.insert({{"io", io},
              {"restarts", restarts},
              {"interrupted", interrupted},
              {"readv", read_vectors},
              {"second-exec", second_exec},
              {"hold-itself", hold_itself},
              {"anonymous", anonymous},
              {"many-files", many_files},
              {"scattered", scattered},
              {"read32", read_32_bit},
              {"faults", faults},
              {"remap", remap},
              {"swap", swap_in},
              {"thrash", thrash},
              {"spin", spin},
              {"ping-pong", ping_pong},
              {"touch", touch},
              {"storm", storm},
              {"idle", idle}});
  return dispatch(all, argc, argv);
}
