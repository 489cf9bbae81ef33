#include "collectors/waits/wait_probe.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/waits/mechanisms/kernel_lock_names.hpp"
#include "collectors/waits/programs/program_watch.hpp"
#include "collectors/waits/wait_finder.hpp"
#include "collectors/waits/wait_programs.hpp"

namespace kerntop {

class WaitProbe::Worker {
 public:
  explicit Worker(Kernel& kernel)
      : sched_(kernel.part<SchedProbe>()),
        inbox_(sched_.subscribe()),
        programs_(kernel),
        names_(kernel.part<KernelNames>()),
        finder_(programs_, kernel.bpf_tasks().table(), names_),
        runtimes_(kernel.part<Helpers>(), sched_) {}

  std::shared_ptr<const Waits> at(int64_t tick_ns) {
    const std::lock_guard lock(mutex_);
    if (latest_ && latest_->tick_ns >= tick_ns) return latest_;
    auto waits = std::make_shared<Waits>();
    waits->tick_ns = tick_ns;
    try {
      *waits = finder_.find(sched_.take(*inbox_, tick_ns), tick_ns, &runtimes_);
    } catch (const Failure& failure) {
      waits->caveat = fmt::format("waits could not be looked into: {}", failure.what());
    }
    return latest_ = waits;
  }

  std::string activity_of(const Label& thread) {
    const std::lock_guard lock(mutex_);
    const WaitSource::Question question{thread.key, thread.tid, WISH_ALWAYS};
    for (const thread_record& record : programs_.threads({&question, 1})) {
      if (record.key != thread.key || (record.state != 'R' && record.state != 'D')) continue;
      KernelMemory memory(programs_);
      const Sleeper sleeper(memory, names_, record, nullptr);
      return activity_in_kernel(sleeper.task(), CallReader(sleeper));
    }
    return {};
  }

 private:
  SchedProbe& sched_;
  std::shared_ptr<SchedProbe::Batches> inbox_;
  WaitPrograms programs_;
  KernelNames& names_;
  WaitFinder finder_;
  ProgramWatch runtimes_;
  std::mutex mutex_;
  std::shared_ptr<const Waits> latest_;
};

WaitProbe::WaitProbe(Kernel& kernel) : worker_(std::make_unique<Worker>(kernel)) {}
WaitProbe::~WaitProbe() = default;
std::shared_ptr<const Waits> WaitProbe::at(int64_t tick_ns) { return worker_->at(tick_ns); }
std::string WaitProbe::activity_of(const Label& thread) { return worker_->activity_of(thread); }

}  // namespace kerntop
