// The benchmarks' workloads. For each line of input, a timed one runs 400 short batches on one CPU and
// reports a percentile of them: the third unless it says otherwise, because noise only ever adds.
#include <bpf/libbpf.h>
#include <fmt/core.h>
#include <linux/aio_abi.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>

#include "tests/guest/workload_support.hpp"

namespace workload {
namespace {

constexpr long kBatches = 400;

// `batch` returns the nanoseconds that its timed part took.
template <typename Batch>
long percentile_of(Batch batch, size_t percent) {
  std::vector<long> times(kBatches);
  for (long& time : times) time = batch();
  std::sort(times.begin(), times.end());
  return times[times.size() * percent / 100];
}

template <typename Batch>
[[noreturn]] void report_rounds(long operations, Batch batch, size_t percent = 3) {
  for (await_go();; await_line()) {
    const auto time_ns = static_cast<double>(percentile_of(batch, percent));
    say(fmt::format(R"({{"ns":{},"operations":{}}})", time_ns / static_cast<double>(operations),
                    operations * kBatches));
  }
}

// For a workload that is so long that the machine's changes of speed would hide a hook. `gauge` is like
// `batch` but passes no hook, and each batch is scaled by the gauge beside it. Noise then goes both ways, so
// the median counts.
template <typename Batch, typename Gauge>
[[noreturn]] void report_gauged_rounds(long operations, Batch batch, Gauge gauge) {
  const long usual_ns = percentile_of(gauge, 3);
  report_rounds(
      operations, [&] { return batch() * usual_ns / gauge(); }, 50);
}

template <typename Action>
long time_of(long repeats, Action action) {
  const long start = now_ns();
  for (long index = 0; index < repeats; ++index) action(index);
  return now_ns() - start;
}

void switches(const Arguments& /*arguments*/) {
  const Pipe there;
  const Pipe back;
  std::thread([&] {
    for (;; back.send()) there.receive();
  }).detach();
  report_rounds(500, [&] {
    return time_of(250, [&](long /*index*/) {
      there.send();
      back.receive();
    });
  });
}

void reads(const Arguments& /*arguments*/) {
  const int zeros = must(open("/dev/zero", O_RDONLY));
  char byte = 0;
  report_rounds(2000, [&] { return time_of(2000, [&](long /*index*/) { must(read(zeros, &byte, 1)); }); });
}

// With "unmap", freeing the pages is timed too. With "scattered", no page follows its neighbour.
void pages(const Arguments& arguments) {
  constexpr long kPages = 500;
  const bool times_unmap = arguments.is(0, "unmap");
  const long stride = arguments.is(0, "scattered") ? 7 : 1;
  const long size = page_size();
  report_rounds(kPages, [&] {
    char* memory = map_anonymous(kPages * size);
    const long touching = time_of(
        kPages, [&](long page) { static_cast<volatile char*>(memory)[page * stride % kPages * size] = 1; });
    const long unmapping =
        time_of(1, [&](long /*index*/) { munmap(memory, static_cast<size_t>(kPages * size)); });
    return touching + (times_unmap ? unmapping : 0);
  });
}

// PATH: each operation is exactly one wait for an inode's rwsem. The main thread has the lowest
// priority, so it lets the holder go only when the waiter has blocked. The gauge makes the same writes in
// turn.
void lock_waits(const Arguments& arguments) {
  const int file = must(open(arguments.text(0), O_WRONLY | O_CREAT, 0600));
  const WithheldPage page;
  const std::array<Pipe, 2> starts;
  const Pipe done;
  for (const size_t role : {0U, 1U}) {
    std::thread([&, role] {
      for (;; done.send()) {
        starts.at(role).receive();
        must(pwrite(file, role == 0 ? page.data() : "x", 1, 0));
      }
    }).detach();
  }
  const sched_param none{};
  must(sched_setscheduler(0, SCHED_IDLE, &none));
  const auto write_twice = [&](bool together) {
    return time_of(25, [&](long /*index*/) {
      page.withhold();
      starts[0].send();
      page.await_reader();
      if (together) starts[1].send();
      page.release();
      done.receive();
      if (!together) starts[1].send();
      done.receive();
    });
  };
  report_gauged_rounds(
      25, [&] { return write_twice(true); }, [&] { return write_twice(false); });
}

// PATH: each operation is one block request.
void disk_reads(const Arguments& arguments) {
  const int disk = must(open(arguments.text(0), O_RDONLY | O_DIRECT));
  // The kernel passes up to 32 requests to the device at once, so they share one wake-up of its worker. That
  // takes longer than any tracer does, and varies with the CPU that it is on.
  constexpr long kTogether = 31;
  aio_context_t context = 0;
  must(syscall(SYS_io_setup, kTogether, &context));
  std::array<iocb, kTogether> reads{};
  std::vector<iocb*> batch;
  for (iocb& read : reads) {
    read.aio_fildes = static_cast<uint32_t>(disk);
    read.aio_buf = reinterpret_cast<uintptr_t>(map_anonymous(page_size()));
    read.aio_nbytes = static_cast<uint64_t>(page_size());
    // Neighbours would be merged.
    read.aio_offset = static_cast<long>(batch.size()) * 2 * page_size();
    batch.push_back(&read);
  }
  std::array<io_event, kTogether> results{};
  report_rounds(3 * kTogether, [&] {
    return time_of(3, [&](long /*index*/) {
      must(syscall(SYS_io_submit, context, kTogether, batch.data()));
      must(syscall(SYS_io_getevents, context, kTogether, kTogether, results.data(), nullptr));
    });
  });
}

// Threads on two CPUs take their process's siglock in a loop. Each line of input is told how often so far.
// To ignore a signal, the kernel visits every thread with the lock held, so idle threads keep it contended.
[[noreturn]] void spinlock(const Arguments& /*arguments*/) {
  constexpr int kIdleThreads = 100;
  for (int thread = 0; thread < kIdleThreads; ++thread) std::thread(pause).detach();
  std::atomic<long> calls{0};
  for (const int cpu : {0, 1}) {
    std::thread([&, cpu] {
      for (pin_to(cpu);; calls += 100) time_of(100, [](long /*index*/) { signal(SIGUSR1, SIG_IGN); });
    }).detach();
  }
  for (await_go();; await_line()) say(fmt::format(R"({{"ns":{},"calls":{}}})", now_ns(), calls.load()));
}

// THREADS BUSY: the busy ones wake every few milliseconds to compute, read and allocate.
void server(const Arguments& arguments) {
  const int zeros = must(open("/dev/zero", O_RDONLY));
  std::thread([&] {
    in_threads(arguments.number(0), [&](long index) {
      for (long round = index;; ++round) {
        pause_for(index < arguments.number(1) ? 0.001 * static_cast<double>(5 + now_ns() % 20) : 1e6);
        std::vector<char> buffer(static_cast<size_t>(1 + now_ns() % 60'000));
        must(read(zeros, buffer.data(), buffer.size()));
      }
    });
  }).detach();
  await_go();
  _exit(0);
}

// OBJECT [PROGRAM TRACEPOINT...]: attaches that program to each, or else all programs to their own, until the
// end of input.
void hooks(const Arguments& arguments) {
  bpf_object* object = bpf_object__open(arguments.text(0));
  must(object != nullptr ? bpf_object__load(object) : -1);
  bpf_program* program = nullptr;
  if (arguments.size() == 1) {
    bpf_object__for_each_program(program, object) must(bpf_program__attach(program) != nullptr ? 0 : -1);
  } else {
    program = bpf_object__find_program_by_name(object, arguments.text(1));
    must(program != nullptr ? 0 : -1);
    for (size_t index = 2; index < arguments.size(); ++index)
      must(bpf_program__attach_raw_tracepoint(program, arguments.text(index)) != nullptr ? 0 : -1);
  }
  await_go();
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  using namespace workload;  // NOLINT(google-build-using-namespace)
  return dispatch({{"switches", switches},
                   {"reads", reads},
                   {"pages", pages},
                   {"lock-waits", lock_waits},
                   {"disk-reads", disk_reads},
                   {"spinlock", spinlock},
                   {"server", server},
                   {"hooks", hooks}},
                  argc, argv);
}
