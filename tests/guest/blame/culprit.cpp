// Victims and culprits with known answers. Each says that it is ready, and goes on until it is killed.
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <sys/file.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>
#include <mutex>

#include "tests/guest/workload_support.hpp"

namespace workload {
namespace {

constexpr long kMebibyte = 1 << 20;

void burn(long time_ns) {
  for (const long end_ns = now_ns() + time_ns; now_ns() < end_ns;) {
  }
}

[[noreturn]] void sleep_for_ever() {
  for (;;) pause();
}

// [system]: uses a CPU, in user mode or in the kernel.
void hog(const Arguments& arguments) {
  const int zeros = must(open("/dev/zero", O_RDONLY));
  char* buffer = map_anonymous(kMebibyte);
  say("{}");
  while (arguments.is(0, "system")) must(read(zeros, buffer, kMebibyte));
  for (volatile long count = 0;;) count = count + 1;
}

// WORK PAUSE: works and sleeps in turn, for those seconds.
void bursts(const Arguments& arguments) {
  say("{}");
  for (;;) {
    burn(arguments.nanoseconds(0));
    std::this_thread::sleep_for(std::chrono::nanoseconds(arguments.nanoseconds(1)));
  }
}

// FILE: appends a block and commits it, as a database does.
void commit(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_WRONLY | O_CREAT | O_APPEND, 0600));
  const std::string block(4096, 'x');
  say("{}");
  for (;;) {
    must(write(file, block.data(), block.size()));
    must(fsync(file));
  }
}

// FILE MIB: overwrites that much, through the page cache.
void dirty(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_WRONLY | O_CREAT, 0600));
  const std::string block(64 << 10, 'x');
  say("{}");
  for (long offset = 0;;
       offset = (offset + static_cast<long>(block.size())) % (arguments.number(1) * kMebibyte))
    must(pwrite(file, block.data(), block.size(), offset));
}

// FILE [direct]: reads its pages in a scattered order, each by itself.
void reread(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_RDONLY | (arguments.is(1, "direct") ? O_DIRECT : 0)));
  const long pages = must(lseek(file, 0, SEEK_END)) / page_size();
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  char* page = map_anonymous(page_size());
  // After this, every page has been read before.
  for (long index = 0; index < pages && !arguments.is(1, "direct"); ++index)
    must(pread(file, page, 1, index * page_size()));
  posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM);
  say("{}");
  for (long count = 0;; ++count)
    must(pread(file, page, static_cast<size_t>(page_size()), count * 7 % pages * page_size()));
}

// FILE DEPTH: keeps that many direct reads in flight through libaio's system calls. With 0, it waits for
// none.
void flood(const Arguments& arguments) {
  constexpr long kBlock = 16 << 10;
  const int file = must(open(arguments.text(0), O_RDONLY | O_DIRECT));
  const long blocks = must(lseek(file, 0, SEEK_END)) / kBlock;
  char* buffer = map_anonymous(kBlock);
  aio_context_t context = 0;
  must(syscall(SYS_io_setup, 256, &context));
  say("{}");
  for (long count = 0;; ++count) {
    io_event event{};
    if (count >= arguments.number(1)) syscall(SYS_io_getevents, context, 1, 1, &event, nullptr);
    iocb request{};
    request.aio_fildes = static_cast<uint32_t>(file);
    request.aio_buf = reinterpret_cast<uintptr_t>(buffer);
    request.aio_nbytes = kBlock;
    request.aio_offset = count * 7 % blocks * kBlock;
    iocb* requests = &request;
    must(syscall(SYS_io_submit, context, 1, &requests));
  }
}

// Waits in io_uring for a read from a pipe that nobody writes to.
void idle_ring(const Arguments& /*arguments*/) {
  io_uring_params layout{};
  const int ring = static_cast<int>(must(syscall(SYS_io_uring_setup, 1, &layout)));
  const auto map = [&](long offset) {
    return static_cast<char*>(
        mmap(nullptr, static_cast<size_t>(page_size()), PROT_READ | PROT_WRITE, MAP_SHARED, ring, offset));
  };
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  auto* request = reinterpret_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  request->opcode = IORING_OP_READ;
  request->fd = ends[0];
  request->addr = reinterpret_cast<uintptr_t>(map_anonymous(page_size()));
  request->len = 1;
  *reinterpret_cast<uint32_t*>(map(IORING_OFF_SQ_RING) + layout.sq_off.tail) = 1;
  must(syscall(SYS_io_uring_enter, ring, 1, 0, 0, nullptr, 0));
  say("{}");
  for (;;) syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS, nullptr, 0);
}

// MIB: touches that much memory, when it is told to, and keeps it.
void grow(const Arguments& arguments) {
  char* memory = map_anonymous(arguments.number(0) * kMebibyte);
  await_go();
  for (long offset = 0; offset < arguments.number(0) * kMebibyte; offset += page_size()) memory[offset] = 1;
  sleep_for_ever();
}

// FILE: holds its flock for 20 ms at a time, too briefly for a waiter to be listed.
void take_turns(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_RDONLY | O_CREAT, 0600));
  say("{}");
  for (;; pause_for(0.002)) {
    must(flock(file, LOCK_EX));
    pause_for(0.02);
    must(flock(file, LOCK_UN));
  }
}

// The same with a pthread mutex and two threads.
void share_mutex(const Arguments& /*arguments*/) {
  std::mutex mutex;
  say("{}");
  in_threads(2, [&](long /*index*/) {
    for (;; pause_for(0.002)) {
      const std::lock_guard lock(mutex);
      pause_for(0.02);
    }
  });
}

// Maps and unmaps a page, which takes its mmap_lock for writing. It has MIB in use, for others to go through.
void remap(const Arguments& arguments) {
  const long bytes = arguments.number(0) * kMebibyte;
  char* memory = map_anonymous(bytes);
  madvise(memory, static_cast<size_t>(bytes), MADV_NOHUGEPAGE);
  for (long offset = 0; offset < bytes; offset += page_size()) memory[offset] = 1;
  say("{}");
  for (;; pause_for(0.0002)) munmap(map_anonymous(page_size()), static_cast<size_t>(page_size()));
}

// PID: has its pages marked as unused, again and again, as an agent does that measures working sets.
void age_pages(const Arguments& arguments) {
  const int file = must(open(("/proc/" + std::string(arguments.text(0)) + "/clear_refs").c_str(), O_WRONLY));
  say("{}");
  for (;;) must(write(file, "1", 1));
}

// Fills a pipe that its child never reads.
void clog(const Arguments& /*arguments*/) {
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  if (must(fork()) == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "reader");
    close(ends[1]);
    sleep_for_ever();
  }
  close(ends[0]);
  say("{}");
  for (;;) must(write(ends[1], ends.data(), sizeof ends));
}

// [efault]: waits in vfork for a child that never ends; first, perhaps, a read faults on a bad address.
void stuck_parent(const Arguments& arguments) {
  const int zeros = must(open("/dev/zero", O_RDONLY));
  char* stack = map_anonymous(kMebibyte);
  char* unmapped = map_anonymous(page_size());
  munmap(unmapped, static_cast<size_t>(page_size()));
  const auto child = [](void* ends) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return ends != nullptr ? 0 : pause();
  };
  // A first child leaves no page to fault in later, which would count as the end of the bad fault.
  clone(child, stack + kMebibyte, CLONE_VM | CLONE_VFORK, stack);
  await_go();
  if (arguments.is(0, "efault") && read(zeros, unmapped, 1) != -1) _exit(1);
  clone(child, stack + kMebibyte, CLONE_VM | CLONE_VFORK, nullptr);
}

}  // namespace
}  // namespace workload

// The first argument is the name to go by.
int main(int argc, char** argv) {
  using namespace workload;  // NOLINT(google-build-using-namespace)
  if (argc < 2) return 2;
  prctl(PR_SET_NAME, argv[1]);
  return dispatch({{"hog", hog},
                   {"bursts", bursts},
                   {"commit", commit},
                   {"dirty", dirty},
                   {"reread", reread},
                   {"flood", flood},
                   {"idle-ring", idle_ring},
                   {"grow", grow},
                   {"take-turns", take_turns},
                   {"share-mutex", share_mutex},
                   {"remap", remap},
                   {"age-pages", age_pages},
                   {"clog", clog},
                   {"stuck-parent", stuck_parent}},
                  argc - 1, argv + 1);
}
