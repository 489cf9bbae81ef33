// Threads that wait or run in functions with known names. Each workload prints {} when it is ready.
#include <arpa/inet.h>
#include <poll.h>
#include <pthread.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <fstream>

#include "tests/guest/workload_support.hpp"

using workload::Arguments;
using workload::must;

// The linker puts these at the start and the end of the code.
extern "C" char _init;  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" char etext;

namespace shop {

pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;
// Keeps the compiler from merging functions, or making copies of them under other names.
volatile long work_done = 0;

#define NAMED __attribute__((noinline, used))

NAMED void post_entry(int amount) {
  pthread_mutex_lock(&ledger_lock);
  work_done = amount;
}

inline __attribute__((always_inline)) void read_order(int file) {
  char byte = 0;
  work_done = read(file, &byte, 1);
}

NAMED void take_order(int file) { read_order(file); }

NAMED void burn_in_kernel(int zeros) {
  static std::array<char, 4 << 20> room;
  for (;;) work_done = read(zeros, room.data(), room.size());
}

NAMED void burn_in_user() {
  for (;;) work_done = work_done + 1;
}

NAMED void tick() {
  for (;;) work_done = usleep(2000);
}

NAMED void audit(void (*work)()) {
  // A frame larger than a page, part of which is never touched.
  std::array<volatile uint8_t, 20000> scratch;
  scratch[0] = 1;
  pthread_mutex_lock(&ledger_lock);
  work();
  work_done = scratch[0];
}

}  // namespace shop

namespace {

template <typename Work>
void start(const char* name, Work work) {
  std::thread([=] {
    prctl(PR_SET_NAME, name);
    work();
  }).detach();
}

long clerks = 0;
bool burns = false;

// ledger CLERKS [burn]: the main thread holds the mutex, and sleeps or runs, while CLERKS threads wait for
// it.
void ledger(const Arguments& arguments) {
  clerks = arguments.number(0);
  burns = arguments.is(1, "burn");
  shop::audit([] {
    for (long index = 0; index < clerks; ++index)
      start("clerk", [] { shop::post_entry(static_cast<int>(clerks)); });
    workload::say("{}");
    if (burns) shop::burn_in_user();
    shop::take_order(STDIN_FILENO);
  });
  _exit(0);
}

// huge CLERKS: the same, with a copy of its code in anonymous memory in place of the file's, as programs make
// one to have huge pages.
void huge(const Arguments& arguments) {
  const auto page = static_cast<uintptr_t>(workload::page_size());
  char* start = &_init - reinterpret_cast<uintptr_t>(&_init) % page;
  const size_t bytes = (static_cast<size_t>(&etext - start) + page - 1) / page * page;
  char* copy = workload::map_anonymous(static_cast<long>(bytes));
  std::memcpy(copy, start, bytes);
  must(mprotect(copy, bytes, PROT_READ | PROT_EXEC));
  must(mremap(copy, bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start ? 0 : -1);
  ledger(arguments);
}

// Returns the client's end of a connection. Another thread waits for the next one.
int connect_to_self(sockaddr* address, socklen_t size) {
  const int listener = must(socket(address->sa_family, SOCK_STREAM, 0));
  must(bind(listener, address, size));
  must(listen(listener, 1));
  must(getsockname(listener, address, &size));
  const int client = must(socket(address->sa_family, SOCK_STREAM, 0));
  must(connect(client, address, size));
  must(accept(listener, nullptr, nullptr));
  start("acceptor", [=] { accept(listener, nullptr, nullptr); });
  return client;
}

// idle FOLDER: a thread in each of several calls. It prints its TCP port, and the descriptor of its pipe.
void idle(const Arguments& arguments) {
  const std::string folder = arguments.text(0);
  sockaddr_un local{AF_UNIX, {}};
  (folder + "/socket").copy(local.sun_path, sizeof local.sun_path - 1);
  const int unix_client = connect_to_self(reinterpret_cast<sockaddr*>(&local), sizeof local);
  sockaddr_in loopback{AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  const int tcp_client = connect_to_self(reinterpret_cast<sockaddr*>(&loopback), sizeof loopback);
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  const auto lock = [=] { flock(must(open((folder + "/lock").c_str(), O_RDWR | O_CREAT, 0600)), LOCK_EX); };
  lock();

  start("locker", lock);
  for (int index = 0; index < 5; ++index) start("reader", [=] { shop::take_order(ends[0]); });
  start("unix", [=] { recv(unix_client, nullptr, 1, 0); });
  start("poller", [=] {
    pollfd wanted{tcp_client, POLLIN, 0};
    poll(&wanted, 1, -1);
  });
  start("ticker", shop::tick);
  pthread_mutex_lock(&shop::ledger_lock);
  start("clerk", [] { shop::post_entry(static_cast<int>(clerks)); });
  workload::say("{\"port\":" + std::to_string(ntohs(loopback.sin_port)) +
                ",\"pipe\":" + std::to_string(ends[0]) + "}");
  workload::await_line();
  _exit(0);
}

// burn: one thread uses system time, and another user time.
void burn(const Arguments& /*arguments*/) {
  start("system", [] { shop::burn_in_kernel(must(open("/dev/zero", O_RDONLY))); });
  start("user", shop::burn_in_user);
  workload::await_go();
  _exit(0);
}

// jit: waits for the mutex from code that it has made itself, and describes in /tmp/perf-PID.map.
void jit(const Arguments& /*arguments*/) {
  // Calls its argument from a frame with a frame pointer.
#ifdef __aarch64__
  constexpr std::array<uint32_t, 5> kCode{0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0};
#else
  constexpr std::array<uint8_t, 8> kCode{0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
#endif
  char* code = workload::map_anonymous(workload::page_size());
  std::memcpy(code, kCode.data(), sizeof kCode);
  __builtin___clear_cache(code, code + sizeof kCode);
  must(mprotect(code, sizeof kCode, PROT_READ | PROT_EXEC));
  std::ofstream("/tmp/perf-" + std::to_string(getpid()) + ".map")
      << std::hex << reinterpret_cast<uintptr_t>(code) << " 100 Stale.method\n"
      << reinterpret_cast<uintptr_t>(code) << " " << sizeof kCode << " Cart.checkout (compiled)\n";
  pthread_mutex_lock(&shop::ledger_lock);
  for (int index = 0; index < 3; ++index) {
    start("clerk", [=] {
      reinterpret_cast<void (*)(void (*)())>(code)([] { shop::post_entry(static_cast<int>(clerks)); });
    });
  }
  workload::await_go();
  _exit(0);
}

// wedge FILE: once FILE's file system is frozen and a line has come, its mmap_lock stays taken until the
// thaw. A write fault waits there with the lock held for reading, and a second thread then queues to write.
void wedge(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_RDWR | O_CREAT, 0600));
  must(ftruncate(file, workload::page_size()));
  void* page = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  const int memory = must(open("/proc/self/mem", O_RDWR));
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  pthread_mutex_lock(&shop::ledger_lock);
  start("clerk", [] { shop::post_entry(static_cast<int>(clerks)); });
  start("faulter", [=] {
    shop::take_order(ends[0]);
    // A fault through this file never lets go of the lock while it waits.
    must(pwrite(memory, "x", 1, reinterpret_cast<off_t>(page)));
  });
  workload::await_go();
  must(write(ends[1], "x", 1));
  workload::await_line();
  workload::map_anonymous(1);
  workload::await_line();
  _exit(0);
}

}  // namespace

int main(int argc, char** argv) {
  return workload::dispatch(
      {{"ledger", ledger}, {"huge", huge}, {"idle", idle}, {"burn", burn}, {"jit", jit}, {"wedge", wedge}},
      argc, argv);
}
