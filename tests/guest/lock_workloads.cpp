// Workloads that wait for locks.
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <atomic>
#include <csignal>

#include "tests/guest/workload_support.hpp"

namespace workload {
namespace {

// PATH: for each line of input, holds the file's inode lock until the next line.
void hold(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_WRONLY | O_CREAT, 0600));
  const WithheldPage page;
  for (await_go();; await_line()) {
    std::atomic<int> tid{0};
    std::thread holder([&] {
      tid = gettid();
      must(pwrite(file, page.data(), 100, 0));
    });
    page.await_reader();
    say(fmt::format(R"({{"tid":{}}})", tid.load()));
    await_line();
    page.release();
    holder.join();
    page.withhold();
  }
}

ssize_t write_somehow(int file, long way) {
  char byte = 'x';
  const iovec part{&byte, 1};
  if (way == 1) return pwrite(file, &byte, 1, 0);
  if (way == 2) return writev(file, &part, 1);
  if (way == 3) return fchmod(file, 0600);
  return way == 4 ? ftruncate(file, 4) : write(file, &byte, 1);
}

// PATH THREADS [shared|varied]: for each line of input, every thread times one write. Through a shared
// descriptor, all but one wait for its position lock. Varied, each takes the lock by another call.
void writers(const Arguments& arguments) {
  std::vector<int> files(static_cast<size_t>(arguments.number(1)));
  for (int& file : files)
    file = arguments.is(2, "shared") && files[0] != 0
               ? files[0]
               : must(open(arguments.text(0), O_WRONLY | O_CREAT, 0600));
  must(pwrite(files[0], "warm", 4, 0));
  for (await_go();; await_line()) {
    std::vector<long> waits(files.size());
    in_threads(arguments.number(1), [&](long index) {
      const long start = now_ns();
      must(write_somehow(files[static_cast<size_t>(index)], arguments.is(2, "varied") ? index : 0));
      waits[static_cast<size_t>(index)] = now_ns() - start;
    });
    std::string list;
    for (const long wait : waits) list += fmt::format("{}{}", list.empty() ? "" : ",", wait);
    say(fmt::format(R"({{"waits_ns":[{}]}})", list));
  }
}

// PATH: once the file system is frozen, one thread blocks in a write fault and another takes mmap_lock behind
// it.
void hang_mmap(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_RDWR | O_CREAT, 0600));
  must(ftruncate(file, page_size()));
  auto* memory = static_cast<volatile char*>(
      mmap(nullptr, static_cast<size_t>(page_size()), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  (void)memory[0];
  await_go();
  in_threads(3, [&](long index) {
    pause_for(0.3 + 0.3 * static_cast<double>(index));
    if (index == 0) memory[0] = 1;
    if (index != 0)
      mprotect(const_cast<char*>(memory), static_cast<size_t>(page_size()),
               PROT_READ | PROT_WRITE | PROT_EXEC);
  });
}

// Threads that map and unmap memory for ever.
void mappers(const Arguments& /*arguments*/) {
  await_go();
  in_threads(4, [](long /*index*/) {
    for (constexpr size_t kBytes = 1 << 20U;;)
      munmap(mmap(nullptr, kBytes, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0), kBytes);
  });
}

void start_bystanders() {
  for (int count = 0; count < 300; ++count) std::thread(pause_for, 1e6).detach();
}

// Each time that a signal is ignored, the kernel visits every thread under the process's siglock.
[[noreturn]] void hammer_siglock(long cpu) {
  for (pin_to(static_cast<int>(cpu));;) signal(SIGUSR1, SIG_IGN);
}

// Threads on up to four CPUs contend for a spinlock for ever.
void siglock(const Arguments& /*arguments*/) {
  start_bystanders();
  await_go();
  in_threads(std::min(sysconf(_SC_NPROCESSORS_ONLN), 4L), hammer_siglock);
}

// For each line of input, the main thread times one wait for a mutex whose holder keeps running, so that it
// spins. Meanwhile a timer interrupts it to send a signal, which takes the siglock that three CPUs fight
// over.
void interrupted_wait(const Arguments& /*arguments*/) {
  sigset_t timer_signal;
  sigemptyset(&timer_signal);
  sigaddset(&timer_signal, SIGALRM);
  sigprocmask(SIG_BLOCK, &timer_signal, nullptr);
  timer_t timer{};
  must(timer_create(CLOCK_MONOTONIC, nullptr, &timer));
  start_bystanders();

  // Reading a large hole into one small buffer keeps the file's position lock for long.
  constexpr long kPartBytes = 1 << 20U;
  const std::vector<iovec> parts(512, {map_anonymous(kPartBytes), kPartBytes});
  const int file = must(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
  must(ftruncate(file, kPartBytes * static_cast<long>(parts.size())));
  auto* first_byte = static_cast<volatile char*>(parts[0].iov_base);
  std::atomic<bool> wanted{false};
  std::thread([&] {
    for (pin_to(1);;) {
      wanted.wait(false);
      wanted = false;
      must(readv(file, parts.data(), static_cast<int>(parts.size())));
    }
  }).detach();

  pin_to(0);
  await_go();
  for (const long cpu : {2, 3, 4}) std::thread(hammer_siglock, cpu).detach();
  for (const itimerspec soon{{}, {0, 100'000'000}};; await_line()) {
    *first_byte = 1;
    wanted = true;
    wanted.notify_one();
    while (*first_byte != 0) {
    }
    must(timer_settime(timer, 0, &soon, nullptr));
    const long start = now_ns();
    must(lseek(file, 0, SEEK_SET));
    say(fmt::format(R"({{"wait_ns":{}}})", now_ns() - start));
  }
}

pthread_mutex_t orders_mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t prices_rwlock = PTHREAD_RWLOCK_INITIALIZER;

// Each returns how long it waited, which also keeps its call from being a jump.
[[gnu::noinline]] long take_order() {
  const long start = now_ns();
  pthread_mutex_lock(&orders_mutex);
  const long waited = now_ns() - start;
  pthread_mutex_unlock(&orders_mutex);
  return waited;
}

[[gnu::noinline]] long read_prices() {
  const long start = now_ns();
  pthread_rwlock_rdlock(&prices_rwlock);
  const long waited = now_ns() - start;
  pthread_rwlock_unlock(&prices_rwlock);
  return waited;
}

// ROUNDS: for each line of input, "keeper" holds a mutex and an rwlock for 3 ms that many times, while one
// thread asks for each. Reports what they waited.
void pthread_locks(const Arguments& arguments) {
  for (await_go();; await_line()) {
    std::array<long, 2> waited{};
    std::atomic<long> round{0};
    std::atomic<long> served{0};
    in_threads(3, [&](size_t index) {
      if (index == 2) prctl(PR_SET_NAME, "keeper");
      for (long next = 1; next <= arguments.number(0); ++next) {
        if (index < 2) {
          while (round < next) usleep(200);
          waited.at(index) += index == 0 ? take_order() : read_prices();
          ++served;
          continue;
        }
        pthread_mutex_lock(&orders_mutex);
        pthread_rwlock_wrlock(&prices_rwlock);
        round = next;
        usleep(3000);
        pthread_rwlock_unlock(&prices_rwlock);
        pthread_mutex_unlock(&orders_mutex);
        while (served < 2 * next) usleep(200);
      }
    });
    say(fmt::format(R"({{"mutex_ns":{},"rwlock_ns":{}}})", waited[0], waited[1]));
  }
}

}  // namespace

Workloads lock_workloads() {
  return {{"pthread-locks", pthread_locks},
          {"hold", hold},
          {"writers", writers},
          {"hang-mmap", hang_mmap},
          {"mappers", mappers},
          {"siglock", siglock},
          {"interrupted-wait", interrupted_wait}};
}

}  // namespace workload
