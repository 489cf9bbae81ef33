#include <unistd.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/live_run.hpp"
#include "cli/modes.hpp"
#include "cli/output.hpp"
#include "cli/printer.hpp"
#include "cli/screen.hpp"
#include "collectors/loading/privileges.hpp"
#include "collectors/registry.hpp"
#include "collectors/tabs/connections/tab.hpp"
#include "collectors/tabs/threads/tab.hpp"
#include "tui/terminal.hpp"

namespace kerntop {
namespace {

std::array<TabEntry, 2> explaining_tabs() { return {threads_tab(), connections_tab()}; }

// The feed of a live run, whose last tabs are those that explain a process.
class LiveFeed : public LibraryFeed {
 public:
  LiveFeed(std::shared_ptr<Library> library, const std::vector<SpecPtr>& specs, LiveRun& run)
      : LibraryFeed(std::move(library), specs), run_(run), explaining_tab_(specs.size()) {}

  [[nodiscard]] bool live() const override { return true; }
  [[nodiscard]] bool collecting(size_t tab) const override { return run_.sampler().collecting(tab); }
  void set_collecting(size_t tab, bool on) override { run_.sampler().set_collecting(tab, on); }

  void set_interval(int64_t interval_ns) override {
    run_.kernel().interval_ns() = interval_ns;
    run_.sampler().set_interval(interval_ns);
  }

  void explain(int32_t pid) override {
    run_.kernel().explained_pid() = pid;
    for (size_t tab = explaining_tab_; tab < explaining_tab_ + explaining_tabs().size(); ++tab)
      pid != 0 ? run_.sampler().restart(tab) : run_.sampler().set_collecting(tab, false);
  }

 private:
  LiveRun& run_;
  size_t explaining_tab_;  // the first
};

// Runs a mode's last part. However that ends, taking the hooks down again may not hold up the exit for long.
// The exit may cut that short, so a failure is told first.
int ending_in_time(const std::function<int()>& part) {
  const Outcome outcome = outcome_of(part);
  StopSignals::watch().limit_exit_time(outcome.status);
  return report(outcome);
}

void add_printers(Engine& engine, const Options& options, std::unique_ptr<Destination> output, bool streams) {
  const bool alone = streams && options.record.empty() && !options.logs_incidents;
  const auto printer = std::make_shared<Printer>(options, options.after_filter(), std::move(output));
  if (!alone) printer->keep_quiet_about_troubles();
  engine.add_sink(printer,
                  {options.output.empty() ? "the output" : "the output in " + options.output,
                   alone ? Engine::OnFailure::end_the_run : Engine::OnFailure::try_again_or_end, streams});
  if (!alone)
    engine.add_sink(std::make_shared<TroubleLog>(),
                    {"standard error", Engine::OnFailure::go_on_without, true});
  if (!options.logs_incidents) return;
  Options log;
  log.format = &format_named("incidents");
  log.commands = options.commands;
  const auto logger = std::make_shared<Printer>(log, log.preferences, std::make_unique<Output>());
  logger->keep_quiet_about_troubles();
  engine.add_sink(logger, {"the log of incidents", Engine::OnFailure::try_again, true});
}

}  // namespace

int run_live_batch(const Options& given) {
  Options options = given;
  std::vector<PlannedTab> tabs = plan_tabs(options);
  if (options.explained) {
    std::erase_if(tabs,
                  [&](const PlannedTab& tab) { return tab.entry.spec->streams && options.tabs.empty(); });
    for (const TabEntry& entry : explaining_tabs()) {
      if (!options.explained_pids.empty()) tabs.push_back({entry});
    }
  }
  if (options.follow) options.capture.follow = std::make_shared<FaultStream>();
  const bool streams = is_stream(options.output);
  auto output = open_live_output(options.output, options.output_way(), streams);
  std::optional<Command> command;
  if (!options.command.empty())
    command.emplace(options.command, options.output.empty() || options.output == "-");
  options.capture.command_pid = command ? command->pid() : 0;

  LiveRun run(options);
  add_printers(run.engine(), options, std::move(output), streams);
  return ending_in_time([&] {
    run.attach(tabs, options.capture);
    const auto on_start = [&](const Frame& /*first*/) {
      // This brings out the heading, by which a reader knows that tracing has begun.
      if (options.follow) options.capture.follow->ready.signal();
      if (command) command->release();
    };
    run.run(on_start, command ? command->exit_fd() : -1);
    const bool signalled = wait_readable({StopSignals::watch().stop_fd()}, 0);
    return command && !signalled ? command->status().value_or(0) : 0;
  });
}

int run_live_tui(const Options& options) {
  const std::string first_tab = plan_tabs(options)[0].entry.spec->id;
  std::vector<PlannedTab> tabs;
  std::vector<SpecPtr> specs;
  for (const TabEntry& entry : registry(options.capture)) {
    const bool named = std::count(options.tabs.begin(), options.tabs.end(), entry.spec->id) != 0;
    tabs.push_back({entry, options.tabs.empty() ? !entry.spec->streams : named});
    specs.push_back(entry.spec);
  }
  for (const TabEntry& entry : tabs_for_findings(options.capture)) {
    tabs.push_back({entry});
    specs.push_back(entry.spec);
  }
  for (const TabEntry& entry : explaining_tabs()) tabs.push_back({entry, false});
  // Said before the screen is taken over, where it is plain that nothing will work.
  const bool hopeless = geteuid() != 0 && std::none_of(tabs.begin(), tabs.end(), [](const PlannedTab& tab) {
                          return tab.wanted && tab.entry.spec->streams;
                        });
  if (const std::string missing = missing_bpf_privileges(); hopeless && !missing.empty())
    throw Failure(missing);

  Terminal::reserve_signals();
  LiveRun run(options);
  const auto library = std::make_shared<Library>(specs, true);
  run.engine().add_sink(library, {"the screen"});
  run.engine().add_warning(options.screen.warning);
  run.on_history_budget = [library](size_t bytes, size_t long_bytes) {
    library->set_history_budget(bytes, long_bytes);
  };
  return ending_in_time([&] {
    run.attach(tabs, options.capture);
    LiveFeed feed(library, specs, run);
    return run_screen(
        feed, tui_settings(options, options.preferences, first_tab), [&] { run.run([](const Frame&) {}); },
        [&](int /*status*/) { options.record.empty() ? run.sampler().abandon() : run.sampler().end(); });
  });
}

int run_check(const Options& options) {
  const std::vector<PlannedTab> tabs = plan_tabs(options);
  // Everything is attached for real, but only to kerntop itself.
  Capture capture = options.capture;
  capture.filter = {};
  capture.filter.pids = {getpid()};
  LiveRun run(options);
  return ending_in_time([&] {
    run.attach(tabs, capture);
    const FramePtr frame = run.start();
    if (!frame) return 1;
    std::string report =
        fmt::format("Linux {} on {}\n", printable(frame->host.release), printable(frame->host.name));
    int status = 0;
    for (const SnapshotPtr& tab : frame->tabs) {
      const Health& health = tab->health;
      report += fmt::format("{:<9} {}{}{}\n", tab->spec->id, state_name(health.state),
                            health.reason.empty() ? "" : ": ", printable(health.reason));
      if (!health.collected()) status = 1;
    }
    Output().write(report);
    return status;
  });
}

}  // namespace kerntop
