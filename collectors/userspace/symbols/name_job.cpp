// The job that names one process's stacks and variables. Its parser gets the stacks as copies, since only
// the job's own process can tell whether a thread kept still while it was read.
#include <algorithm>
#include <list>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/process/proc_files.hpp"
#include "collectors/userspace/symbols/thread_sampler.hpp"
#include "collectors/userspace/symbols/unwinder.hpp"

namespace kerntop {
namespace {

bool has_run_since(const UserStack& stack) {
  // Where the kernel keeps no such count, the copy has to be taken on trust.
  const std::vector<std::string> counts =
      split(read_file(proc_path(stack.tid, "schedstat")).value_or(""), " \n");
  return counts.size() == 3 && counts[2] != std::to_string(stack.runs);
}

// Waits a little for a sample of each thread. Those that give none are left without a stack.
void sample_stacks(const std::vector<UserStack*>& stacks) {
  constexpr size_t kMostSampled = 16;
  constexpr int64_t kPeriodNs = 250'000;
  struct Watch {
    UserStack* stack;
    Registers before;
    std::list<ThreadSampler> samplers;
  };
  std::list<Watch> watches;
  for (UserStack* stack : stacks) {
    const Registers before = std::exchange(stack->registers, {});
    if (watches.size() == kMostSampled) continue;
    Watch& watch = watches.emplace_back(Watch{stack, before});
    try {
      watch.samplers.emplace_back(stack->tid, ThreadSampler::kAtSwitches);
      if (!stack->asleep) watch.samplers.emplace_back(stack->tid, kPeriodNs);
    } catch (const Failure&) {
      // It has exited, or the kernel refuses.
      watches.pop_back();
    }
  }
  const auto is_served = [](Watch& watch) {
    UserStack& stack = *watch.stack;
    for (ThreadSampler& sampler : watch.samplers) {
      sampler.drain([&](const ThreadSampler::Sample& sample) {
        if (stack.asleep &&
            (sample.registers.pc != watch.before.pc || sample.registers.sp != watch.before.sp))
          return;
        stack.registers = sample.registers;
        stack.bytes = sample.stack;
      });
    }
    return stack.registers.pc != 0;
  };
  for (const int64_t end = monotonic_ns() + 100 * kMillisecond; !watches.empty() && monotonic_ns() < end;) {
    wait_readable({}, 2 * kMillisecond);
    watches.remove_if(is_served);
  }
}

void copy_stacks(NameRequest& request, Process& process) {
  // After so much, the rest get only their innermost frames.
  constexpr size_t kAmpleBytes = 8 << 20U;
  size_t copied = 0;
  std::vector<UserStack*> moving;
  for (UserStack& stack : request.stacks) {
    if (stack.tid == 0) continue;
    const uint64_t sp = stack.registers.sp;
    const uint64_t most = copied < kAmpleBytes ? 256 << 10U : 16 << 10U;
    if (const Mapping* mapping = process.mappings().find(sp))
      stack.bytes = process.memory().read(sp, std::min(most, mapping->end - sp));
    copied += stack.bytes.size();
    if (stack.registers.pc == 0 || has_run_since(stack)) moving.push_back(&stack);
  }
  sample_stacks(moving);
  for (UserStack& stack : request.stacks) stack.tid = 0;
}

}  // namespace

void jobs::name_code(Job& job) {
  NameRequest request = decode_name_request(job.request());
  const std::unique_ptr<Process> process = job.open_process(request.pid);
  if (!process || process->mappings().empty()) return;
  copy_stacks(request, *process);
  job.parse(parse_names, encode_name_request(request));
}

}  // namespace kerntop
