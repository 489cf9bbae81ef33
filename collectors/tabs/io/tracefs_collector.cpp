#include "collectors/tabs/io/events.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tracefs/stream_collector.hpp"

namespace kerntop {
namespace {

class IoCollector : public StreamCollector {
 public:
  explicit IoCollector(Kernel& kernel) : StreamCollector(kernel), ledger_(tasks_) {
    decoder_.add(events_);
    TraceInstance& instance = add_filtered_instance();
    for (const IoCall& call : kIoCalls) {
      pipes_.enable(instance, fmt::format("syscalls/sys_enter_{}", call.name));
      pipes_.enable(instance, fmt::format("syscalls/sys_exit_{}", call.name));
    }
    if (!events_.has_exits())
      fail("this kernel has no system call events (it needs CONFIG_FTRACE_SYSCALLS); try --io-source bpf");
    pipes_.enable(instance, "signal/signal_deliver", "sa_handler > 1");
    pipes_.start();
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    drain(tick_ns);
    ledger_.take(into);
    assess(tick_ns, into.health(),
           "the trace buffer overflowed, so counts are too low; use --io-source bpf, -p or a larger "
           "--buffer-size",
           "use --io-source bpf, or -p");
    return tick_ns;
  }

 private:
  IoLedger ledger_;
  IoEvents events_{ledger_};
};

}  // namespace

std::unique_ptr<Collector> make_io_collector(Kernel& kernel) { return std::make_unique<IoCollector>(kernel); }

}  // namespace kerntop
