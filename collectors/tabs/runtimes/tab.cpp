#include "collectors/tabs/runtimes/tab.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/waits/wait_probe.hpp"
#include "model/columns.hpp"

namespace kerntop {
namespace {

class RuntimesCollector : public Collector {
 public:
  explicit RuntimesCollector(Kernel& kernel) : waits_(kernel.part<WaitProbe>()) {}

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    const std::shared_ptr<const Waits> waits = waits_.at(tick_ns);
    const auto interval_ns = static_cast<double>(tick_ns - std::exchange(taken_ns_, tick_ns));
    into.health().note = waits->unread_programs;
    for (const ProgramState& program : waits->programs) {
      std::shared_ptr<Label> holder;
      if (program.global_holder) {
        holder = std::make_shared<Label>(*program.global_holder);
        holder->fields.push_back({"user_frames", program.global_holder_frames});
      }
      into.add(program.task, {{"gil_holder", holder}},
               {{"paused_ns", static_cast<Value>(program.paused_share * interval_ns)},
                {"collecting_ns", static_cast<Value>(program.collecting_share * interval_ns)}});
    }
    return tick_ns;
  }

 private:
  WaitProbe& waits_;
  int64_t taken_ns_ = 0;
};

}  // namespace

SpecPtr runtimes_spec() {
  auto spec = columns::process_tab("runtimes", "Runtimes", "what holds up all of a program's threads",
                                   {{"gil_holder", Kind::thread, "the thread that had Python's GIL"}});
  spec->measures = {
      columns::counter("paused_ns", "PAUSED", Unit::nanoseconds, 0, "time at a JVM's safepoints"),
      columns::counter("collecting_ns", "GC", Unit::nanoseconds, 1, "the part of it that collected garbage")};
  spec->levels = {"process"};
  spec->sort = "paused_ns";
  spec->presentation.only_for_findings = true;
  return spec;
}

TabEntry runtimes_tab() {
  return {runtimes_spec(), [](Kernel& kernel) -> std::unique_ptr<Collector> {
            return std::make_unique<RuntimesCollector>(kernel);
          }};
}

}  // namespace kerntop
