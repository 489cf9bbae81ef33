#pragma once

#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <map>
#include <string>
#include <thread>
#include <vector>

namespace workload {

template <typename Result>
Result must(Result result, int line = __builtin_LINE()) {
  if (result >= 0) return result;
  std::perror(("workload, line " + std::to_string(line)).c_str());
  _exit(1);
}

class Arguments {
 public:
  explicit Arguments(std::vector<std::string> words) : words_(std::move(words)) {}

  [[nodiscard]] size_t size() const { return words_.size(); }
  [[nodiscard]] const char* text(size_t index) const { return words_.at(index).c_str(); }
  [[nodiscard]] long number(size_t index) const { return std::stol(words_.at(index)); }
  [[nodiscard]] long nanoseconds(size_t index) const {
    return static_cast<long>(std::stod(words_.at(index)) * 1e9);
  }
  [[nodiscard]] bool is(size_t index, const char* word) const {
    return index < words_.size() && words_[index] == word;
  }

 private:
  std::vector<std::string> words_;
};

inline long page_size() { return sysconf(_SC_PAGESIZE); }

inline long now_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

inline void pause_for(double seconds) { std::this_thread::sleep_for(std::chrono::duration<double>(seconds)); }

inline void say(const std::string& line) {
  must(write(STDOUT_FILENO, (line + "\n").data(), line.size() + 1));
}

// Ends the process at the end of input.
inline void await_line() {
  char byte = 0;
  if (read(STDIN_FILENO, &byte, 1) != 1) _exit(0);
}

inline void await_go() {
  say("{}");
  await_line();
}

inline void pin_to(int cpu) {
  cpu_set_t set;
  CPU_ZERO(&set);
  CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

template <typename Work>
void in_threads(long count, Work work) {
  std::vector<std::thread> threads;
  for (long index = 0; index < count; ++index) threads.emplace_back(work, index);
  for (std::thread& thread : threads) thread.join();
}

inline char* map_anonymous(long bytes) {
  return static_cast<char*>(
      mmap(nullptr, static_cast<size_t>(bytes), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

// Each first touch of a page is one major fault.
inline char* map_cold_file(const char* path, long pages) {
  const int file = must(open(path, O_RDWR | O_CREAT, 0600));
  const std::string page(static_cast<size_t>(page_size()), 'x');
  for (long index = 1; index <= pages; ++index) {
    must(write(file, page.data(), page.size()));
    // Dirty pages that fill a small cgroup can get the writer killed.
    if (index % 512 == 0) must(fsync(file));
  }
  must(fsync(file));
  posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  const auto bytes = static_cast<size_t>(pages * page_size());
  void* memory = mmap(nullptr, bytes, PROT_READ, MAP_SHARED, file, 0);
  must(madvise(memory, bytes, MADV_RANDOM));
  return static_cast<char*>(memory);
}

class Pipe {
 public:
  Pipe() { must(pipe(ends_.data())); }
  void send() const { must(write(ends_[1], "x", 1)); }
  void receive() const {
    char byte = 0;
    must(read(ends_[0], &byte, 1));
  }

 private:
  std::array<int, 2> ends_{};
};

// A page whose readers wait until it is released. A write from it keeps its file's inode lock meanwhile.
class WithheldPage {
 public:
  WithheldPage() {
    uffdio_api api{UFFD_API, 0, 0};
    must(ioctl(faults_, UFFDIO_API, &api));
    uffdio_register registration{range(), UFFDIO_REGISTER_MODE_MISSING, 0};
    must(ioctl(faults_, UFFDIO_REGISTER, &registration));
  }

  [[nodiscard]] const char* data() const { return data_; }
  void await_reader() const {
    uffd_msg message{};
    must(read(faults_, &message, sizeof message));
  }
  void release() const {
    uffdio_zeropage zeros{range(), 0, 0};
    must(ioctl(faults_, UFFDIO_ZEROPAGE, &zeros));
  }
  void withhold() const { must(madvise(data_, range().len, MADV_DONTNEED)); }

 private:
  [[nodiscard]] uffdio_range range() const {
    return {reinterpret_cast<uintptr_t>(data_), static_cast<uint64_t>(page_size())};
  }

  int faults_ = static_cast<int>(must(syscall(SYS_userfaultfd, 0)));
  char* data_ = map_anonymous(page_size());
};

using Workloads = std::map<std::string_view, void (*)(const Arguments&)>;

Workloads lock_workloads();

// Runs the workload that the first argument names.
inline int dispatch(const Workloads& all, int argc, char** argv) {
  const auto found = argc > 1 ? all.find(argv[1]) : all.end();
  if (found == all.end()) return 2;
  found->second(Arguments({argv + 2, argv + argc}));
  return 0;
}

}  // namespace workload
