#include "collectors/tracefs/raw_pipes.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace kerntop {

RawPipes::RawPipes(Tracefs& tracefs, EventDecoder& decoder, int64_t buffer_bytes)
    : tracefs_(tracefs),
      decoder_(decoder),
      buffer_bytes_(buffer_bytes != 0 ? buffer_bytes : budgeted_bytes(sysconf(_SC_NPROCESSORS_ONLN))),
      epoll_(epoll_create1(EPOLL_CLOEXEC)) {}

int64_t RawPipes::budgeted_bytes(int64_t cpus) {
  constexpr int64_t kMebibyte = 1 << 20U;
  return std::clamp(64 * kMebibyte / cpus, kMebibyte / 4, 8 * kMebibyte);
}

TraceInstance& RawPipes::add_instance() {
  TraceInstance& instance = *instances_.emplace_back(std::make_unique<TraceInstance>(tracefs_));
  instance.write("tracing_on", "0");
  instance.write("options/disable_on_free", "1");
  instance.write("options/overwrite", "1");
  instance.write("trace_clock", "mono");
  instance.write("buffer_size_kb", std::to_string(std::max<int64_t>(buffer_bytes_ / 1024, 1)));
  if (instance.has("buffer_percent")) instance.write("buffer_percent", "10");
  // Newer kernels would otherwise copy what programs write into the buffer.
  if (instance.has("syscall_user_buf_size")) instance.write("syscall_user_buf_size", "0");
  // Options are inherited from the global buffer. These would add work to each event.
  for (const std::string option :
       {"options/stacktrace", "options/userstacktrace", "options/record-cmd", "options/record-tgid"}) {
    if (instance.read(option) == "1\n") instance.write(option, "0");
  }

  const int64_t page =
      number_after(instance.read("buffer_subbuf_size_kb"), "").value_or(page_bytes() / 1024) * 1024;
  for (int cpu = 0; instance.has(fmt::format("per_cpu/cpu{}", cpu)) || cpu < sysconf(_SC_NPROCESSORS_CONF);
       ++cpu) {
    const std::string directory = fmt::format("per_cpu/cpu{}/", cpu);
    Fd fd = instance.open(directory + "trace_pipe_raw", O_RDONLY | O_NONBLOCK);
    if (!fd && errno != ENOENT && errno != ENODEV)
      fail("cannot open the trace pipe of CPU {}: {}", cpu, error_text(errno));
    if (fd)
      pipes_.push_back(
          {&instance, directory, std::move(fd), std::vector<char>(static_cast<size_t>(page)), {}});
  }
  return instance;
}

bool RawPipes::enable(TraceInstance& instance, const std::string& event, const std::string& filter) {
  const std::string directory = "events/" + event + "/";
  const std::string format = instance.read(directory + "format");
  if (format.empty()) return false;
  if (!decoder_.learn(EventFormat::parse(event.substr(0, event.find('/')), format)))
    fail("this kernel's {} event lacks a field that kerntop needs", event);
  if (!filter.empty()) instance.write(directory + "filter", filter);
  instance.write(directory + "enable", "1");
  return true;
}

bool RawPipes::advance(Pipe& pipe) {
  while (!pipe.events.next()) {
    const ssize_t count = read(pipe.fd.get(), pipe.page.data(), pipe.page.size());
    // A CPU that has never been online has no buffer to wait on.
    if (!pipe.polled && (count >= 0 || errno == EAGAIN)) {
      epoll_event interest{EPOLLIN | EPOLLET, {}};
      pipe.polled = epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, pipe.fd.get(), &interest) == 0;
    }
    if (count <= 0) return pipe.pending = false;
    pipe.events = SubBuffer({pipe.page.data(), static_cast<size_t>(count)});
    if (pipe.events.follows_gap()) {
      pipe.had_gap = true;
      decoder_.gap();
    }
  }
  return pipe.pending = true;
}

// A pipe found empty now can have no event from before `until_ns` that another event depends on, so
// holding one page a CPU is enough to merge them in order.
void RawPipes::drain(int64_t until_ns) {
  std::array<epoll_event, 64> ready{};
  while (epoll_wait(epoll_.get(), ready.data(), ready.size(), 0) == ready.size()) {
  }
  const auto later = [](const Pipe* left, const Pipe* right) {
    return left->events.time_ns() > right->events.time_ns();
  };
  std::vector<Pipe*> heap;
  for (Pipe& pipe : pipes_) {
    if ((pipe.pending || advance(pipe)) && pipe.events.time_ns() <= until_ns) heap.push_back(&pipe);
  }
  std::make_heap(heap.begin(), heap.end(), later);
  while (!heap.empty()) {
    std::pop_heap(heap.begin(), heap.end(), later);
    Pipe& pipe = *heap.back();
    const int64_t turn_ends_ns = heap.size() > 1 ? heap.front()->events.time_ns() : until_ns;
    do {
      decoder_.decode(pipe.events.time_ns(), pipe.events.event());
    } while (advance(pipe) && pipe.events.time_ns() <= turn_ends_ns);
    if (pipe.pending && pipe.events.time_ns() <= until_ns) {
      std::push_heap(heap.begin(), heap.end(), later);
    } else {
      heap.pop_back();
    }
  }
}

int64_t RawPipes::take_lost() {
  int64_t lost = 0;
  for (Pipe& pipe : pipes_) {
    if (!std::exchange(pipe.had_gap, false)) continue;
    const std::string statistics = pipe.instance->read(pipe.directory + "stats");
    int64_t total = 0;
    for (const char* key : {"overrun:", "commit overrun:", "dropped events:"})
      total += number_after(statistics, key).value_or(0);
    lost += std::max<int64_t>(0, total - std::exchange(pipe.lost, total));
  }
  return lost;
}

}  // namespace kerntop
