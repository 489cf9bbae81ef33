#include "collectors/waits/wait_probe.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/stacks/kernel_names.hpp"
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
        finder_(programs_, kernel.bpf_tasks().table(), kernel.part<KernelNames>()),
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

 private:
  SchedProbe& sched_;
  std::shared_ptr<SchedProbe::Batches> inbox_;
  WaitPrograms programs_;
  WaitFinder finder_;
  ProgramWatch runtimes_;
  std::mutex mutex_;
  std::shared_ptr<const Waits> latest_;
};

WaitProbe::WaitProbe(Kernel& kernel) : worker_(std::make_unique<Worker>(kernel)) {}
WaitProbe::~WaitProbe() = default;
std::shared_ptr<const Waits> WaitProbe::at(int64_t tick_ns) { return worker_->at(tick_ns); }

}  // namespace kerntop
