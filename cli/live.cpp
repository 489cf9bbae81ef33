#include <unistd.h>

#include <csignal>

#include "base/failure.hpp"
#include "cli/history_feed.hpp"
#include "cli/modes.hpp"
#include "cli/printer.hpp"
#include "cli/process.hpp"
#include "cli/recorder_thread.hpp"
#include "collectors/probes/privileges.hpp"
#include "collectors/tracefs/watchdog.hpp"
#include "tui/app.hpp"

namespace kerntop {
namespace {

void check_filter(const Filter& filter) {
  for (const int32_t pid : filter.pids) {
    if (kill(pid, 0) != 0 && errno == ESRCH) fail("there is no process {}; pgrep NAME finds a pid", pid);
    const auto leader = number_after(read_file(fmt::format("/proc/{}/status", pid)).value_or(""), "Tgid:");
    if (leader && *leader != pid) fail("{} is a thread of process {}; use -p {}", pid, *leader, *leader);
  }
  if (!filter.cgroup.empty() && !Cgroups().may_exist(filter.cgroup))
    fail("there is no cgroup {}; /proc/PID/cgroup gives a process's", filter.cgroup);
}

void print_faults(FaultStream& stream, Printer& printer) {
  constexpr size_t kAtOnce = 32768;
  stream.ready.clear();
  std::vector<FaultEvent> events;
  for (std::optional<FaultEvent> event; events.size() < kAtOnce && (event = stream.events.pop());)
    events.push_back(std::move(*event));
  if (events.size() == kAtOnce) stream.ready.signal();
  printer.add_faults(events, stream.lost.exchange(0));
}

// Returns whether it was the command that ended the run.
bool print_frames(Engine& engine, Printer& printer, RecorderThread& recorder, FaultStream* faults,
                  int stop_fd, int command_fd) {
  bool command_ended = false;
  for (bool more = true; more && !engine.finished();) {
    const FramePtr frame = engine.next(stop_fd, command_fd, faults != nullptr ? faults->ready.fd() : -1);
    if (faults != nullptr) print_faults(*faults, printer);
    if (frame) {
      recorder.add(frame);
      more = printer.add(*frame) && recorder.failure().empty();
    } else if (wait_readable({stop_fd, command_fd}, 0)) {
      command_ended = wait_readable({command_fd}, 0);
      engine.cut(true);
      stop_fd = command_fd = -1;
    }
  }
  printer.finish();
  return command_ended;
}

void finish_recording(RecorderThread& recorder) {
  recorder.drain();
  if (!recorder.failure().empty()) throw Failure(recorder.failure());
}

void produce_frames(const Options& options, Engine& engine, RecorderThread& recorder,
                    HistoryFeed::Inlet& inlet) {
  FramePtr first;
  for (; !first && !inlet.closing(); inlet.serve())
    first = engine.start(options.duration_ns, inlet.request_fd());
  if (!first) return;
  require_a_working_tab(*first);
  for (int64_t frames = 0; !engine.finished() && (frames < options.iterations || options.iterations == 0);
       inlet.serve()) {
    if (inlet.closing() && options.record.empty()) return;
    if (inlet.closing()) engine.cut(true);
    const FramePtr frame = engine.next(inlet.closing() ? -1 : inlet.request_fd());
    if (!frame) continue;
    ++frames;
    recorder.add(frame);
    inlet.add(frame);
    if (!recorder.failure().empty()) inlet.set_notice("Recording has stopped: " + recorder.failure());
  }
  inlet.set_over();
}

}  // namespace

std::vector<Engine::Tab> plan_live(const Options& options) {
  const std::vector<TabEntry> entries = registry(options.capture);
  std::vector<SpecPtr> specs;
  specs.reserve(entries.size());
  for (const TabEntry& entry : entries) specs.push_back(entry.spec);
  std::vector<Engine::Tab> tabs;
  for (const SpecPtr& spec : options.choose(specs)) {
    tabs.push_back({*std::find_if(entries.begin(), entries.end(),
                                  [&](const TabEntry& entry) { return entry.spec == spec; }),
                    true});
  }
  check_filter(options.capture.filter);
  return tabs;
}

int run_live_batch(const Options& options) {
  const std::vector<Engine::Tab> tabs = plan_live(options);
  RecorderThread recorder(options);
  Printer printer(options, options.preferences);
  std::optional<Command> command;
  if (!options.command.empty())
    command.emplace(options.command, options.output.empty() || options.output == "-");
  const Watchdog watchdog;
  const int stop_fd = watch_stop_signals();

  Capture capture = options.capture;
  capture.watchdog_pid = watchdog.pid();
  capture.command_pid = command ? command->pid() : 0;
  if (options.follow) capture.follow = std::make_shared<FaultStream>();
  Engine engine(capture, tabs, options.interval_ns);
  int status = 0;
  if (const FramePtr first = engine.start(options.duration_ns, stop_fd)) {
    require_a_working_tab(*first);
    if (options.follow) printer.add_faults({}, 0);
    if (command) command->release();
    if (print_frames(engine, printer, recorder, capture.follow.get(), stop_fd,
                     command ? command->exit_fd() : -1))
      status = command->status().value_or(0);
  }
  finish_recording(recorder);
  limit_exit_time(status);
  return status;
}

int run_live_tui(const Options& options) {
  const std::vector<Engine::Tab> chosen = plan_live(options);
  std::vector<Engine::Tab> tabs;
  std::vector<SpecPtr> specs;
  for (const TabEntry& entry : registry(options.capture)) {
    const bool named = std::count(options.tabs.begin(), options.tabs.end(), entry.spec->id) != 0;
    tabs.push_back({entry, options.tabs.empty() ? !entry.spec->streams : named});
    specs.push_back(entry.spec);
  }
  // Said before the screen is taken over, where it is plain that nothing will work.
  const bool hopeless = geteuid() != 0 && std::none_of(tabs.begin(), tabs.end(), [](const Engine::Tab& tab) {
                          return tab.wanted && tab.entry.spec->streams;
                        });
  if (const std::string missing = missing_bpf_privileges(); hopeless && !missing.empty())
    throw Failure(missing);

  RecorderThread recorder(options);
  const Watchdog watchdog;
  Terminal::reserve_signals();
  const int stop_fd = watch_stop_signals();
  Capture capture = options.capture;
  capture.watchdog_pid = watchdog.pid();
  Engine engine(capture, tabs, options.interval_ns);
  {
    HistoryFeed feed(specs, &engine,
                     [&](HistoryFeed::Inlet& inlet) { produce_frames(options, engine, recorder, inlet); });
    run_tui(feed, {options.preferences, chosen[0].entry.spec->id, options.cumulative, false}, stop_fd);
    limit_exit_time(recorder.failure().empty() ? 0 : 1);
  }
  finish_recording(recorder);
  return 0;
}

int run_check(const Options& options) {
  const std::vector<Engine::Tab> tabs = plan_live(options);
  const Watchdog watchdog;
  const int stop_fd = watch_stop_signals();
  // Everything is attached for real, but only to kerntop itself.
  Capture capture = options.capture;
  capture.filter = {};
  capture.filter.pids = {getpid()};
  Engine engine(capture, tabs, options.interval_ns);
  const FramePtr frame = engine.start(0, stop_fd);
  if (!frame) return 1;

  std::string report =
      fmt::format("Linux {} on {}\n", printable(frame->host.release), printable(frame->host.name));
  int status = 0;
  for (const SnapshotPtr& tab : frame->tabs) {
    const Health& health = tab->health;
    report += fmt::format("{:<8}{}{}{}\n", tab->spec->id, state_name(health.state),
                          health.reason.empty() ? "" : ": ", printable(health.reason));
    if (!health.collected()) status = 1;
  }
  Output({}, false).write(report);
  limit_exit_time(status);
  return status;
}

}  // namespace kerntop
