#include "collectors/kernel/in_turns.hpp"

#include "base/failure.hpp"

namespace kerntop {
namespace {

class InTurns : public Collector {
 public:
  InTurns(Kernel& kernel, SpecPtr spec, std::string events, MakeCollector make, MakeCollector stand_in)
      : kernel_(kernel),
        spec_(std::move(spec)),
        make_(std::move(make)),
        make_stand_in_(std::move(stand_in)),
        hooked_(make_(kernel)),
        hook_(kernel.hooks().add(
            {.events = std::move(events),
             .attach = [] {},
             .detach = [] {},
             .shortest_turn_ns = std::max<int64_t>(kernel.interval_ns(), kShortestTurnNs)})),
        lease_(hook_) {}

  [[nodiscard]] int wake_fd() const override { return hooked_ ? hooked_->wake_fd() : -1; }
  [[nodiscard]] int64_t patience_ns() const override {
    const int64_t wanted_ns = hooked_ ? hooked_->patience_ns() : -1;
    return hooked_ && wanted_ns < 0 ? kLongestOverstayNs : wanted_ns;
  }

  void poll() override {
    if (!hooked_) return;
    if (hook_->attached()) return hooked_->poll();
    hooked_.reset();
    begin_stand_in();
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    const int64_t since_ns = std::exchange(taken_ns_, tick_ns);
    if (hooked_) {
      const int64_t reached_ns = hooked_->take(tick_ns, into);
      if (since_ns != 0) hook_->charge({hooked_->take_hook_ns(), tick_ns - since_ns});
      return reached_ns;
    }
    if (stand_in_) {
      stand_in_->take(tick_ns, into);
      hook_->mark_sampled(into.health());
    } else {
      into.health().degrade(fmt::format(
          "it is paused, because {} took kerntop's cost past its --cost-ceiling", hook_->terms().events));
    }
    if (hook_->attached()) {
      stand_in_.reset();
      hooked_ = begun(make_);
    }
    return tick_ns;
  }

 private:
  // Making such a collector takes tens of milliseconds.
  static constexpr int64_t kShortestTurnNs = 2 * kSecond;
  static constexpr int64_t kLongestOverstayNs = 100 * kMillisecond;

  std::unique_ptr<Collector> begun(const MakeCollector& make) {
    std::unique_ptr<Collector> collector = make(kernel_);
    SnapshotBuilder discarded(spec_);
    collector->take(monotonic_ns(), discarded);
    return collector;
  }

  void begin_stand_in() {
    try {
      if (make_stand_in_) stand_in_ = begun(make_stand_in_);
    } catch (const Failure&) {
      // Then the tab is paused, and says so.
    }
  }

  Kernel& kernel_;
  SpecPtr spec_;
  MakeCollector make_;
  MakeCollector make_stand_in_;
  std::unique_ptr<Collector> hooked_;
  std::unique_ptr<Collector> stand_in_;
  HookPtr hook_;
  HookLease lease_;
  int64_t taken_ns_ = 0;
};

}  // namespace

std::unique_ptr<Collector> in_turns(Kernel& kernel, SpecPtr spec, std::string events, MakeCollector make,
                                    MakeCollector stand_in) {
  return std::make_unique<InTurns>(kernel, std::move(spec), std::move(events), std::move(make),
                                   std::move(stand_in));
}

}  // namespace kerntop
