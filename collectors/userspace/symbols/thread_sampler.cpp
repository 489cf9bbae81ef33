#include "collectors/userspace/symbols/thread_sampler.hpp"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <bit>

#include "base/bytes.hpp"

namespace kerntop {
namespace {

constexpr size_t kSampledStackBytes = 32 << 10U;
constexpr size_t kRingBytes = 8 * kSampledStackBytes;

size_t mapping_bytes() { return static_cast<size_t>(page_bytes()) + kRingBytes; }

ThreadSampler::Sample decode_sample(std::string_view body) {
  ThreadSampler::Sample sample;
  ByteReader reader(body);
  for (auto left = reader.native<uint64_t>(); left > 0; --left) {
    if (const auto address = reader.native<uint64_t>(); address < PERF_CONTEXT_MAX)
      sample.kernel.push_back(address);
  }
  const auto abi = reader.native<uint64_t>();
  if (abi == PERF_SAMPLE_REGS_ABI_NONE) return sample;
  sample.registers =
      sampled_registers(reader.native<std::array<uint64_t, std::popcount(sampled_register_mask())>>());
  if (abi == PERF_SAMPLE_REGS_ABI_32) {
    sample.registers = {.pc = sample.registers.pc};
  } else if (const std::string_view room = reader.take(reader.native<uint64_t>()); !room.empty()) {
    sample.stack = room.substr(0, reader.native<uint64_t>());
  }
  return sample;
}

}  // namespace

ThreadSampler::ThreadSampler(int32_t tid, int64_t period_ns) {
  perf_event_attr wanted{};
  wanted.size = sizeof wanted;
  wanted.type = PERF_TYPE_SOFTWARE;
  wanted.config = period_ns == kAtSwitches ? PERF_COUNT_SW_CONTEXT_SWITCHES : PERF_COUNT_SW_CPU_CLOCK;
  wanted.sample_period = period_ns == kAtSwitches ? 1 : static_cast<uint64_t>(period_ns);
  if (period_ns == kAtFaults) {
    constexpr uint64_t kFaultsASecond = 100;
    wanted.config = PERF_COUNT_SW_PAGE_FAULTS;
    wanted.freq = 1;
    wanted.sample_freq = kFaultsASecond;
  }
  wanted.sample_type = PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
  wanted.exclude_callchain_user = 1;
  wanted.sample_regs_user = sampled_register_mask();
  wanted.sample_stack_user = kSampledStackBytes;
  event_ = Fd(static_cast<int>(syscall(SYS_perf_event_open, &wanted, tid, -1, -1, PERF_FLAG_FD_CLOEXEC)));
  if (!event_) fail("cannot sample thread {}: {}", tid, error_text(errno));
  void* mapping = mmap(nullptr, mapping_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, event_.get(), 0);
  if (mapping == MAP_FAILED) fail("cannot map the samples of thread {}: {}", tid, error_text(errno));
  mapping_ = static_cast<char*>(mapping);
}

ThreadSampler::~ThreadSampler() { munmap(mapping_, mapping_bytes()); }

void ThreadSampler::drain(const std::function<void(const Sample&)>& visit) {
  auto* control = reinterpret_cast<perf_event_mmap_page*>(mapping_);
  const std::string_view ring(mapping_ + page_bytes(), kRingBytes);
  const uint64_t head = __atomic_load_n(&control->data_head, __ATOMIC_ACQUIRE);
  std::string record;
  for (uint64_t tail = control->data_tail; tail < head; tail += record.size()) {
    const auto header = load<perf_event_header>(&ring[tail % kRingBytes]);
    if (header.size < sizeof header) break;
    record = ring.substr(tail % kRingBytes, header.size);
    record += ring.substr(0, header.size - record.size());
    if (header.type == PERF_RECORD_SAMPLE)
      visit(decode_sample(std::string_view(record).substr(sizeof header)));
  }
  __atomic_store_n(&control->data_tail, head, __ATOMIC_RELEASE);
}

}  // namespace kerntop
