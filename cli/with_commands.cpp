#include "cli/with_commands.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/userspace/commands.hpp"

namespace kerntop {
namespace {

struct SharedCommands {
  explicit SharedCommands(Kernel& kernel) : commands(kernel) {}

  std::mutex mutex;
  Commands commands;
};

class WithCommands : public Collector {
 public:
  WithCommands(std::unique_ptr<Collector> inner, Kernel& kernel, bool masked)
      : inner_(std::move(inner)), shared_(kernel.part<SharedCommands>()) {
    const std::lock_guard lock(shared_.mutex);
    shared_.commands.set_masked(masked);
  }

  [[nodiscard]] int wake_fd() const override { return inner_->wake_fd(); }
  [[nodiscard]] int64_t patience_ns() const override { return inner_->patience_ns(); }
  void poll() override { inner_->poll(); }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    // Long enough for a new process's command as a rule. One that takes longer comes with a later frame.
    constexpr int64_t kPatienceNs = 30 * kMillisecond;
    const int64_t reached_ns = inner_->take(tick_ns, into);
    const auto dimension = into.peek().spec->dimension(kProcess);
    if (!dimension) return reached_ns;
    const std::vector<LabelPtr> processes = into.peek().labels[*dimension];
    const std::lock_guard lock(shared_.mutex);
    shared_.commands.update(processes, kPatienceNs);
    for (const LabelPtr& process : processes) into.announce(kProcess, shared_.commands.with_command(process));
    return reached_ns;
  }

 private:
  std::unique_ptr<Collector> inner_;
  SharedCommands& shared_;
};

}  // namespace

std::unique_ptr<Collector> with_commands(std::unique_ptr<Collector> collector, Kernel& kernel, bool masked) {
  return std::make_unique<WithCommands>(std::move(collector), kernel, masked);
}

}  // namespace kerntop
