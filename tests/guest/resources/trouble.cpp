// Uses something up, and goes on asking for more until it is killed:  trouble NAME KIND [ARGUMENT]...
// It calls itself NAME, and prints a line once the trouble has begun.
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

// The tests look for these names.
extern "C" {
[[gnu::noinline]] void burn_cycles() {
  for (volatile long count = 0;;) count = count + 1;
}

[[gnu::noinline]] void touch_new_pages(char* pages, size_t bytes) {
  for (size_t at = 0; at < bytes; at += 4096) static_cast<volatile char*>(pages)[at] = 1;
}
}

namespace {

using Arguments = std::vector<std::string>;
constexpr size_t kMib = 1 << 20;
constexpr std::chrono::milliseconds kStep(100);
std::array<char, kMib> zeros;

void say_ready() {
  std::puts("{}");
  std::fflush(stdout);
}

void set_limit(decltype(RLIMIT_NOFILE) which, rlim_t most) {
  const rlimit limit{most, most};
  if (setrlimit(which, &limit) != 0) std::perror("setrlimit");
}

[[noreturn]] void rest() {
  say_ready();
  for (;;) pause();
}

// `take` says whether it got one more.
[[noreturn]] void exhaust(const std::function<bool()>& take) {
  while (take()) {
  }
  say_ready();
  for (;; std::this_thread::sleep_for(kStep)) take();
}

// Takes `first` at once, and then `each_second` in even steps, by the clock.
[[noreturn]] void grow(size_t first, size_t each_second, const std::function<void()>& take_one) {
  for (size_t count = 0; count < first; ++count) take_one();
  if (each_second == 0) rest();
  say_ready();
  for (auto next = std::chrono::steady_clock::now();; take_one())
    std::this_thread::sleep_until(next += std::chrono::microseconds(1'000'000 / each_second));
}

sockaddr_in loopback(int port) {
  return {AF_INET, htons(static_cast<uint16_t>(port)), {htonl(INADDR_LOOPBACK)}, {}};
}

int listen_at(int port) {
  const sockaddr_in address = loopback(port);
  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  if (bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) std::perror("bind");
  listen(listener, 4096);
  return listener;
}

int connect_to(int port) {
  const sockaddr_in address = loopback(port);
  const int client = socket(AF_INET, SOCK_STREAM, 0);
  if (connect(client, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0) return client;
  close(client);
  return -1;
}

void put_mib(int fd) {
  for (size_t left = kMib; left > 0;) {
    const ssize_t count = write(fd, zeros.data(), left);
    if (count <= 0) return;
    left -= static_cast<size_t>(count);
  }
}

// FORM MIB MIB_A_SECOND [FILE]
void hold_memory(const Arguments& arguments) {
  set_limit(RLIMIT_NOFILE, 20000);
  const std::string& form = arguments.at(0);
  const int file = form == "file" ? open(arguments.at(3).c_str(), O_WRONLY | O_CREAT, 0600) : -1;
  grow(std::stoul(arguments.at(1)), std::stoul(arguments.at(2)), [&] {
    std::array<int, 2> ends{};
    if (form == "heap") {
      touch_new_pages(
          static_cast<char*>(mmap(nullptr, kMib, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)),
          kMib);
    } else if (form == "pipes" && pipe(ends.data()) == 0) {
      fcntl(ends[1], F_SETPIPE_SZ, kMib);
      put_mib(ends[1]);
    } else if (form == "sockets" && socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0) {
      const int room = 2 * kMib;
      setsockopt(ends[1], SOL_SOCKET, SO_SNDBUFFORCE, &room, sizeof room);
      put_mib(ends[1]);
    } else {
      put_mib(file);
    }
  });
}

// CHILD_NAME ENDING PAUSE_MS: starts a child again and again. ENDING is segv, abort or an exit status.
void supervise(const Arguments& arguments) {
  set_limit(RLIMIT_CORE, 0);
  // A parent that is as young as its child would be taken for a wrapper.
  std::this_thread::sleep_for(6 * kStep);
  for (int round = 0;; ++round) {
    if (fork() == 0) {
      execl("/proc/self/exe", "trouble", arguments.at(0).c_str(), "end", arguments.at(1).c_str(), nullptr);
      _exit(127);
    }
    wait(nullptr);
    if (round == 3) say_ready();
    std::this_thread::sleep_for(std::chrono::milliseconds(std::stoi(arguments.at(2))));
  }
}

void end(const Arguments& arguments) {
  prctl(PR_SET_DUMPABLE, 0);
  if (arguments.at(0) == "segv")
    *static_cast<volatile char*>(mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) = 1;
  if (arguments.at(0) == "abort") abort();
  _exit(std::stoi(arguments.at(0)));
}

bool fork_sleeper() {
  const pid_t child = fork();
  if (child != 0) return child > 0;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (;;) pause();
}

// PROCESSES DESCRIPTORS_EACH FULL: the first FULL of them may open no more. They end with the standard input.
void crowd(const Arguments& arguments) {
  const int descriptors = std::stoi(arguments.at(1));
  for (int index = 0; index < std::stoi(arguments.at(0)); ++index) {
    if (fork() != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (index < std::stoi(arguments.at(2))) set_limit(RLIMIT_NOFILE, static_cast<rlim_t>(descriptors));
    for (int count = 0; count < descriptors; ++count)
      count % 2 == 0 ? socket(AF_INET, SOCK_STREAM, 0) : open("/etc/passwd", O_RDONLY);
    for (;;) pause();
  }
  say_ready();
  while (std::getchar() != EOF) {
  }
}

const std::map<std::string, void (*)(const Arguments&)> kKinds{
    {"descriptors",  // LIMIT
     [](const Arguments& arguments) {
       set_limit(RLIMIT_NOFILE, std::stoul(arguments.at(0)));
       exhaust([] { return socket(AF_INET, SOCK_STREAM, 0) >= 0; });
     }},
    {"duplicates",  // LIMIT
     [](const Arguments& arguments) {
       set_limit(RLIMIT_NOFILE, std::stoul(arguments.at(0)));
       const int file = open("/etc/passwd", O_RDONLY);
       exhaust([&] { return dup(file) >= 0; });
     }},
    {"opener",  // LIMIT COUNT COUNT_A_SECOND
     [](const Arguments& arguments) {
       set_limit(RLIMIT_NOFILE, std::stoul(arguments.at(0)));
       grow(std::stoul(arguments.at(1)), std::stoul(arguments.at(2)), [] { open("/etc/passwd", O_RDONLY); });
     }},
    {"tasks", [](const Arguments& /*arguments*/) { exhaust(fork_sleeper); }},
    {"storm",
     [](const Arguments& /*arguments*/) {
       std::this_thread::sleep_for(6 * kStep);
       say_ready();
       for (;; wait(nullptr)) {
         if (vfork() == 0) _exit(0);  // NOLINT(*-vfork): the cheapest process that there is
         usleep(2000);
       }
     }},
    {"mappings",
     [](const Arguments& /*arguments*/) {
       std::setvbuf(stdout, nullptr, _IONBF, 0);
       exhaust([] { return mmap(nullptr, 1, PROT_READ, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED; });
     }},
    {"blocks",  // FILE
     [](const Arguments& arguments) {
       const int file = open(arguments.at(0).c_str(), O_WRONLY | O_CREAT, 0600);
       exhaust([&] { return write(file, zeros.data(), 65536) > 0; });
     }},
    {"deleted",  // FILE MIB
     [](const Arguments& arguments) {
       const int file = open(arguments.at(0).c_str(), O_WRONLY | O_CREAT, 0600);
       unlink(arguments.at(0).c_str());
       grow(std::stoul(arguments.at(1)), 0, [&] { put_mib(file); });
     }},
    {"inodes",  // FOLDER
     [](const Arguments& arguments) {
       int count = 0;
       exhaust([&] {
         return close(creat((arguments.at(0) + "/" + std::to_string(++count)).c_str(), 0600)) == 0;
       });
     }},
    {"ports",  // PORT
     [](const Arguments& arguments) {
       listen_at(std::stoi(arguments.at(0)));
       exhaust([&] { return connect_to(std::stoi(arguments.at(0))) >= 0; });
     }},
    {"watches",  // FOLDER with more entries than may be watched
     [](const Arguments& arguments) {
       const int watcher = inotify_init1(0);
       int count = 0;
       exhaust([&] {
         const bool added =
             inotify_add_watch(watcher, (arguments.at(0) + "/" + std::to_string(count + 1)).c_str(),
                               IN_MODIFY) >= 0;
         count += added ? 1 : 0;
         return added;
       });
     }},
    {"spin",
     [](const Arguments& /*arguments*/) {
       say_ready();
       burn_cycles();
     }},
    {"spin-in-kernel",
     [](const Arguments& /*arguments*/) {
       const int file = open("/dev/urandom", O_RDONLY);
       say_ready();
       while (read(file, zeros.data(), zeros.size()) > 0) {
       }
     }},
    {"thrash",  // FILE
     [](const Arguments& arguments) {
       const int file = open(arguments.at(0).c_str(), O_RDONLY);
       const auto bytes = static_cast<size_t>(lseek(file, 0, SEEK_END));
       const auto* pages = static_cast<volatile char*>(mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0));
       for (size_t at = 0;; at += 4096) {
         if (at == bytes) say_ready();
         static_cast<void>(pages[at % bytes] + 0);
       }
     }},
    {"crowd", crowd},
    {"hold", hold_memory},
    {"supervise", supervise},
    {"end", end}};

}  // namespace

int main(int argc, char** argv) {
  if (argc < 3 || !kKinds.contains(argv[2])) return 2;
  prctl(PR_SET_NAME, argv[1]);
  kKinds.at(argv[2])({argv + 3, argv + argc});
}
