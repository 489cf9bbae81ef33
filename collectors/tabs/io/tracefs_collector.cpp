#include "collectors/tabs/io/tab.hpp"
#include "collectors/tracefs/stream_collector.hpp"

namespace kerntop {
namespace {

class IoCollector : public StreamCollector {
 public:
  explicit IoCollector(Kernel& kernel) : StreamCollector(kernel, &ledger_, nullptr), ledger_(tasks_) {
    TraceInstance& instance = add_filtered_instance();
    for (const IoCall& call : kIoCalls) {
      pipes_.enable(instance, fmt::format("syscalls/sys_enter_{}", call.name));
      pipes_.enable(instance, fmt::format("syscalls/sys_exit_{}", call.name));
    }
    if (!decoder_.feeds_io())
      fail("this kernel has no system call events (it needs CONFIG_FTRACE_SYSCALLS); try --io-source bpf");
    instance.write("tracing_on", "1");
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    drain(tick_ns);
    ledger_.take(into);
    report_lost(into.health(), assess(tick_ns, into.health(), "use --io-source bpf, or -p"),
                "the trace buffer overflowed, so counts are too low; use --io-source bpf, -p or a larger "
                "--buffer-size");
    return tick_ns;
  }

 private:
  IoLedger ledger_;
};

}  // namespace

std::unique_ptr<Collector> make_io_collector(Kernel& kernel) { return std::make_unique<IoCollector>(kernel); }

}  // namespace kerntop
