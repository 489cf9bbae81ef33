#include "collectors/tracefs/raw_pipes.hpp"

#include <fcntl.h>
#include <sys/epoll.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "collectors/tracefs/libtracefs.hpp"

namespace kerntop {

RawPipes::RawPipes(Tracefs& tracefs, EventDecoder& decoder, int64_t buffer_bytes)
    : tracefs_(tracefs),
      decoder_(decoder),
      buffer_bytes_(buffer_bytes != 0 ? buffer_bytes : budgeted_bytes(sysconf(_SC_NPROCESSORS_ONLN))),
      epoll_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!epoll_) Tracefs::fail_to("make an epoll descriptor", errno);
}

void RawPipes::release(tracefs_cpu* reader) { tracefs_cpu_free_fd(reader); }

int64_t RawPipes::budgeted_bytes(int64_t cpus) {
  constexpr int64_t kMebibyte = 1 << 20U;
  return std::clamp(64 * kMebibyte / cpus, kMebibyte / 4, 8 * kMebibyte);
}

TraceInstance& RawPipes::add_instance() {
  TraceInstance& instance =
      *instances_.emplace_back(std::make_unique<TraceInstance>(tracefs_, buffer_bytes_));
  open_pipes(instance);
  return instance;
}

// tracefs_cpu_open() would keep the descriptor to itself, and epoll needs it.
void RawPipes::open_pipes(TraceInstance& instance) {
  const int64_t page =
      number_after(instance.read("buffer_subbuf_size_kb"), "").value_or(page_bytes() / 1024) * 1024;
  for (int cpu = 0;
       instance.has(fmt::format("per_cpu/cpu{}/stats", cpu)) || cpu < sysconf(_SC_NPROCESSORS_CONF); ++cpu) {
    const std::string directory = fmt::format("per_cpu/cpu{}/", cpu);
    Fd fd = instance.open(directory + "trace_pipe_raw", O_RDONLY | O_NONBLOCK);
    if (!fd && (errno == ENOENT || errno == ENODEV)) continue;
    Owned<tracefs_cpu, release> reader(fd ? tracefs_cpu_alloc_fd(fd.get(), static_cast<int>(page), true)
                                          : nullptr);
    if (!reader) Tracefs::fail_to(fmt::format("open the trace pipe of CPU {}", cpu), errno);
    pipes_.push_back({&instance,
                      directory,
                      std::move(fd),
                      std::move(reader),
                      std::vector<char>(static_cast<size_t>(page)),
                      {}});
  }
}

bool RawPipes::enable(TraceInstance& instance, const std::string& event, const std::string& filter) {
  const std::string system = event.substr(0, event.find('/'));
  const std::string name = event.substr(system.size() + 1);
  const std::string text = instance.format(system, name);
  if (text.empty()) return false;
  const auto format = EventFormat::parse(system, text);
  if (!format || !decoder_.learn(*format))
    fail("this kernel's {} event lacks a field that kerntop needs", event);
  instance.enable(system, name, filter);
  return true;
}

void RawPipes::record_stacks(TraceInstance& instance) {
  const auto format = EventFormat::parse("ftrace", instance.format("ftrace", "kernel_stack"));
  if (!format || !decoder_.learn(*format) || !instance.has("options/stacktrace"))
    fail("this kernel cannot record the stacks of events; leave out -g stack");
  instance.record_stacks();
}

void RawPipes::start() {
  for (auto instance = instances_.rbegin(); instance != instances_.rend(); ++instance) (*instance)->start();
}

// The kernel counts the events that were read. If that is not what was read here, another tool has read
// some or has emptied the buffer.
void RawPipes::check_counts(Pipe& pipe) {
  const std::string statistics = pipe.instance->read(pipe.directory + "stats");
  int64_t overwritten = 0;
  for (const char* key : {"overrun:", "commit overrun:", "dropped events:"})
    overwritten += number_after(statistics, key).value_or(0);
  lost_ += std::max<int64_t>(0, overwritten - std::exchange(pipe.lost, overwritten));
  const auto all_read = number_after(statistics, "read events:");
  if (!all_read) return;
  const int64_t by_others = *all_read - pipe.events.events_loaded();
  const int64_t taken = by_others - std::exchange(pipe.read_by_others, by_others);
  lost_ += std::max<int64_t>(taken, 0);
  disturbed_ = disturbed_ || taken != 0;
}

std::string RawPipes::restore() {
  std::string change;
  for (const auto& instance : instances_) {
    if (const std::string file = instance->restore(); !file.empty()) change = "changed " + file + " in";
  }
  for (Pipe& pipe : pipes_) {
    // An event that was stamped by another clock would hold up its pipe for ever.
    if (pipe.pending && pipe.events.time_ns() > monotonic_ns()) {
      pipe.events.load({});
      pipe.pending = false;
    }
    check_counts(pipe);
  }
  if (std::exchange(disturbed_, false) && change.empty()) change = "read or emptied";
  if (!change.empty()) decoder_.gap();
  return change;
}

bool RawPipes::watch(const Pipe& pipe, int operation) {
  epoll_event interest{EPOLLIN | EPOLLET, {}};
  return epoll_ctl(epoll_.get(), operation, pipe.fd.get(), &interest) == 0;
}

bool RawPipes::advance(Pipe& pipe) {
  while (!pipe.events.next()) {
    const int count = tracefs_cpu_read(pipe.reader.get(), pipe.page.data(), true);
    // A CPU that has never been online has no buffer to wait on.
    if (!pipe.polled && (count >= 0 || errno == EAGAIN)) pipe.polled = watch(pipe, EPOLL_CTL_ADD);
    if (count <= 0) return pipe.pending = false;
    ++pipe.pages_read;
    pipe.events.load({pipe.page.data(), static_cast<size_t>(count)});
    pipe.events.announce_to(decoder_);
    if (pipe.events.follows_gap()) decoder_.gap();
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
    } while ((pipe.events.next() || advance(pipe)) && pipe.events.time_ns() <= turn_ends_ns);
    if (pipe.pending && pipe.events.time_ns() <= until_ns) {
      std::push_heap(heap.begin(), heap.end(), later);
    } else {
      heap.pop_back();
    }
  }
  // The kernel wakes a reader once, and then has to be asked again. Older kernels would do so for a single
  // event, so a pipe that had next to nothing is left to the timer.
  for (Pipe& pipe : pipes_) {
    if (std::exchange(pipe.pages_read, 0) > 1) watch(pipe, EPOLL_CTL_MOD);
  }
}

int64_t RawPipes::take_lost() { return std::exchange(lost_, 0); }

}  // namespace kerntop
