#include "collectors/waits/wait_probe.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/waits/chains.hpp"

namespace kerntop {

class WaitProbe::Worker {
 public:
  explicit Worker(Kernel& kernel)
      : sched_(kernel.part<SchedProbe>()),
        inbox_(sched_.subscribe()),
        programs_(kernel),
        memory_(programs_, kernel.bpf_tasks().btf()),
        user_(kernel.part<UserSpace>()),
        lookups_(memory_, user_),
        tracker_(kernel, memory_),
        tools_{kernel.bpf_tasks().table(), kernel.part<KernelNames>(), memory_, lookups_, tracker_, flows_} {}

  std::shared_ptr<const Waits> at(int64_t tick_ns) {
    const std::lock_guard lock(mutex_);
    if (latest_ && latest_->tick_ns >= tick_ns) return latest_;
    auto waits = std::make_shared<Waits>();
    waits->tick_ns = tick_ns;
    memory_.begin_tick();
    lookups_.begin_tick(tick_ns);
    flows_.forget_old(tick_ns);
    try {
      const std::vector<uint64_t> waiting = tracker_.advance(sched_.take(*inbox_, tick_ns), tick_ns);
      ChainFinder(tools_, tick_ns).find(waiting, *waits);
    } catch (const Failure& failure) {
      waits->caveat = fmt::format("waits could not be looked into: {}", failure.what());
    }
    if (lookups_.is_behind())
      waits->caveat =
          "some owners are not known yet, because searching this many open files is rationed to 1% of a CPU";
    return latest_ = waits;
  }

 private:
  SchedProbe& sched_;
  std::shared_ptr<SchedProbe::Batches> inbox_;
  WaitPrograms programs_;
  KernelMemory memory_;
  UserSpace& user_;
  Lookups lookups_;
  ThreadTracker tracker_;
  FlowWatch flows_;
  ChainFinder::Tools tools_;
  std::mutex mutex_;
  std::shared_ptr<const Waits> latest_;
};

WaitProbe::WaitProbe(Kernel& kernel) : worker_(std::make_unique<Worker>(kernel)) {}
WaitProbe::~WaitProbe() = default;
std::shared_ptr<const Waits> WaitProbe::at(int64_t tick_ns) { return worker_->at(tick_ns); }

}  // namespace kerntop
