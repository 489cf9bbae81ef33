#include <unistd.h>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/cgroup_name.hpp"
#include "cli/family.hpp"
#include "cli/live_run.hpp"
#include "cli/modes.hpp"
#include "cli/output.hpp"
#include "cli/printer.hpp"
#include "cli/process.hpp"
#include "cli/screen.hpp"
#include "collectors/import/trace_files.hpp"
#include "collectors/import/trace_replay.hpp"
#include "collectors/registry.hpp"
#include "tui/terminal.hpp"

namespace kerntop {
namespace {

// Unwinds a reader when the rest of its file is not wanted.
struct Enough : std::exception {};

// Runs `action`, and puts the file's name before what goes wrong with it.
template <typename Action>
auto reading(const std::string& path, Action action) {
  try {
    return action();
  } catch (const Failure& failure) {
    fail("{}: {}", path, failure.what());
  }
}

TimeRange::Bounds bounds_of(const Options& options, int64_t start_ns, int64_t end_ns) {
  TimeRange::Bounds bounds = options.range.resolve(start_ns, end_ns);
  if (options.duration_ns != 0)
    bounds.to_ns = std::min(bounds.to_ns, saturating_sum(std::max(bounds.from_ns, start_ns),
                                                         options.duration_ns + options.interval_ns / 100));
  return bounds;
}

std::vector<size_t> frames_in_range(const Options& options, const Recording& recording) {
  if (recording.size() == 0)
    fail("the recording has no whole frame{}", recording.damage().empty() ? "" : ": " + recording.damage());
  std::vector<FrameSummary> summaries;
  for (size_t index = 0; index < recording.size(); ++index) {
    const FrameSummary& summary = recording.summary(index);
    summaries.push_back({.time_ns = summary.time_ns,
                         .interval_ns = summary.interval_ns,
                         .has_events = summary.has_events,
                         .resumes = summary.resumes});
  }
  std::vector<size_t> frames = options.range.select(summaries, options.duration_ns);
  if (frames.empty()) {
    fail("no frame is in that range; the recording runs from {} to {}",
         format_utc(std::max<int64_t>(summaries[0].time_ns - summaries[0].interval_ns, 0), 0),
         format_utc(summaries.back().time_ns, 0));
  }
  return frames;
}

// The newest, since a recording that runs through an upgrade gains tabs and columns.
FramePtr last_readable(Recording& recording, const std::vector<size_t>& frames) {
  for (auto index = frames.rbegin(); index != frames.rend(); ++index) {
    if (FramePtr frame = recording.frame(*index); frame && !frame->tabs.empty()) return frame;
  }
  fail("no frame can be read: {}", recording.damage());
}

std::vector<int32_t> recorded_family(const std::string& name, Recording& recording,
                                     const std::vector<size_t>& frames) {
  Relatives processes;
  for (const size_t index : frames) {
    if (const FramePtr frame = recording.frame(index)) add_relatives(*frame, processes);
  }
  return family_named(name, processes);
}

// The screen may show whole command lines, but not with --no-commands.
class StoreWithoutCommands : public RecordingStore {
 public:
  using RecordingStore::RecordingStore;

  FramePtr frame(size_t index, const std::string& only_tab) override {
    return mask_.apply(RecordingStore::frame(index, only_tab));
  }

 private:
  CommandMask mask_{CommandLines::none};
};

Engine::Settings file_engine(const Options& options) {
  const StopSignals& signals = StopSignals::watch();
  return {.iterations = options.iterations,
          .source_can_wait = true,
          .hurry_fd = signals.hurry_fd(),
          .stop_fd = signals.stop_fd()};
}

void add_printer(Engine& engine, const Options& options, const Preferences& preferences) {
  engine.add_sink(std::make_shared<Printer>(options, preferences,
                                            std::make_unique<Output>(options.output, options.output_way())),
                  {"the output", Engine::OnFailure::end_the_run, true});
}

int browse_recording(const Options& options, std::unique_ptr<FrameStore> store,
                     const std::vector<SpecPtr>& specs) {
  TuiSettings settings = tui_settings(options, options.filtering(), options.choose(specs)[0]->id);
  settings.from_start = true;
  Terminal::reserve_signals();
  Engine engine(file_engine(options));
  const auto library = std::make_shared<Library>(std::move(store));
  LibraryFeed feed(library, specs);
  feed.update();
  engine.add_sink(library, {"the screen"});
  engine.add_warning(options.screen.warning);
  // The library has every frame already.
  return run_screen(
      feed, settings, [&] { engine.run([](const TakeFrame&) {}); }, [](int /*status*/) {});
}

int replay_recording(Options options) {
  if (options.interval_given)
    fail<UsageError>("--delay cannot change a recording's interval; --cumulative adds its frames up");
  auto recording =
      reading(options.input, [&] { return std::make_unique<Recording>(options.input, known_specs()); });
  std::vector<size_t> frames = reading(options.input, [&] { return frames_in_range(options, *recording); });
  const FramePtr last = reading(options.input, [&] { return last_readable(*recording, frames); });
  options.capture.filter.cgroup = recorded_cgroups(options.typed_cgroups, *last);
  if (options.explains_by_name())
    options.explained_pids = recorded_family(options.explained.value_or(""), *recording, frames);
  if (!options.batch && options.iterations != 0)
    frames.resize(std::min(frames.size(), static_cast<size_t>(options.iterations)));
  auto store = options.commands == CommandLines::none
                   ? std::make_unique<StoreWithoutCommands>(std::move(recording), std::move(frames))
                   : std::make_unique<RecordingStore>(std::move(recording), std::move(frames));
  if (!options.batch) return browse_recording(options, std::move(store), last->specs());

  (void)options.choose(last->specs());
  Engine engine(file_engine(options));
  add_printer(engine, options, options.filtering());
  engine.run([&](const TakeFrame& take) {
    for (size_t index = 0; index < store->end(); ++index) {
      const FramePtr frame = store->frame(index, {});
      if (frame && !take(frame)) return;
    }
  });
  if (!store->damage().empty()) complain(fmt::format("{}: {}", options.input, store->damage()));
  return 0;
}

// What batch mode and the TUI each do with a trace file's frames and progress. Either may throw Enough.
struct TraceListener {
  std::function<void(const FramePtr&)> on_frame;
  std::function<void(const std::string&)> on_progress;
};

// Returns a note on the events that were of no use, if there were any.
std::string read_trace(const Options& options, Input& input, FileKind kind, const TraceListener& listener) {
  std::optional<TimeRange::Bounds> bounds;
  bool any_frame = false;
  // What the listener throws is no fault of the file's.
  std::exception_ptr listener_failure;
  const auto on_frame = [&](const FramePtr& frame) {
    if (!bounds)
      bounds = bounds_of(options, std::max<int64_t>(frame->time_ns - frame->interval_ns, 0), frame->time_ns);
    if (frame->time_ns > bounds->to_ns) throw Enough();
    if (!bounds->holds(frame->time_ns)) return;
    any_frame = true;
    try {
      listener.on_frame(frame);
    } catch (const Failure&) {
      listener_failure = std::current_exception();
      throw Enough();
    }
  };
  const auto on_progress = [&](std::optional<double> part, int64_t events) {
    listener.on_progress(fmt::format("reading {}: {}{} events", options.input,
                                     part ? fmt::format("{:.0f}%, ", *part * 100) : "",
                                     format_value(Unit::count, events)));
  };
  TraceReplay replay({options.capture.filter, options.interval_ns, options.capture.page_limit_bytes, on_frame,
                      on_progress, options.capture.memory.stacks});
  reading(options.input, [&] {
    try {
      kind == FileKind::perf_data ? read_perf_data(input, replay) : read_trace_dat(options.input, replay);
      replay.finish();
    } catch (const Enough&) {
      // What has been read stands.
    }
    if (bounds && !any_frame)
      fail("no frame is in that range; a trace's times are best given from its start, as in --from +10s");
  });
  if (listener_failure) std::rethrow_exception(listener_failure);
  const std::string unused = replay.unused_events();
  return unused.empty() ? "" : "events not used: " + unused;
}

int print_trace(const Options& options, Input& input, FileKind kind) {
  Engine engine(file_engine(options));
  add_printer(engine, options, options.after_filter());
  // A terminal's line of progress is redrawn, while a log gets a new one each time.
  const bool redraws = isatty(STDERR_FILENO) != 0;
  int64_t next_report_ns = monotonic_ns() + (redraws ? kSecond / 2 : 2 * kSecond);
  const auto on_progress = [&](const std::string& progress) {
    if (wait_readable({StopSignals::watch().stop_fd()}, 0)) throw Enough();
    if (monotonic_ns() < next_report_ns) return;
    next_report_ns = monotonic_ns() + (redraws ? kSecond / 5 : 5 * kSecond);
    engine.set_progress(progress);
  };
  std::string unused;
  engine.run([&](const TakeFrame& take) {
    const auto on_frame = [&](const FramePtr& frame) {
      const auto chosen = std::make_shared<Frame>(*frame);
      std::erase_if(chosen->tabs, [&](const SnapshotPtr& tab) {
        return !options.tabs.empty() &&
               std::count(options.tabs.begin(), options.tabs.end(), tab->spec->id) == 0;
      });
      require_a_working_tab(*chosen);
      if (options.tabs.empty())
        std::erase_if(chosen->tabs, [](const SnapshotPtr& tab) { return !tab->health.collected(); });
      if (!take(chosen)) throw Enough();
    };
    unused = read_trace(options, input, kind, {on_frame, on_progress});
  });
  if (!unused.empty()) complain(unused);
  return 0;
}

int browse_trace(const Options& options, Input& input, FileKind kind, const std::string& first_tab) {
  TuiSettings settings = tui_settings(options, options.preferences, first_tab);
  settings.preferences.cumulative = true;
  Terminal::reserve_signals();
  Engine engine(file_engine(options));
  const auto library = std::make_shared<Library>(TraceReplay::specs(options.capture.memory.stacks), false);
  LibraryFeed feed(library, TraceReplay::specs(options.capture.memory.stacks));
  engine.add_sink(library, {"the screen"});
  engine.add_warning(options.screen.warning);
  std::atomic<bool> quit{false};
  const auto source = [&](const TakeFrame& take) {
    const auto on_frame = [&](const FramePtr& frame) {
      if (!take(frame) || quit) throw Enough();
    };
    const auto on_progress = [&](const std::string& progress) {
      if (quit) throw Enough();
      engine.set_progress(progress);
    };
    try {
      engine.set_progress(read_trace(options, input, kind, {on_frame, on_progress}));
    } catch (const std::exception&) {
      library->close();
      throw;
    }
  };
  // A pipe that has gone quiet must not keep kerntop from exiting.
  const auto end_source = [&](int status) {
    quit = true;
    StopSignals::watch().limit_exit_time(status);
  };
  return run_screen(
      feed, settings, [&] { engine.run(source); }, end_source);
}

}  // namespace

int run_file(const Options& options) {
  const auto input = reading(options.input, [&] { return std::make_unique<Input>(options.input); });
  const FileKind kind = reading(options.input, [&] { return identify(*input); });
  if (kind == FileKind::recording) return replay_recording(options);
  if (options.explains_by_name())
    fail<UsageError>("--explain takes no name with a trace file, which is read as a stream; give a pid");
  if (!options.typed_cgroups.empty())
    fail<UsageError>("--cgroup cannot be used with a trace file, which has no cgroups");
  if (!options.capture.filter.container.empty() || !options.capture.filter.user.empty())
    fail<UsageError>("--container and --user cannot be used with a trace file, which has neither");
  if (options.range.counts_from_end())
    fail<UsageError>(
        "a trace file is read as a stream, so its end is not known; count from its start, as in +90s");
  const std::vector<SpecPtr> chosen = options.choose(TraceReplay::specs(options.capture.memory.stacks));
  return options.batch ? print_trace(options, *input, kind)
                       : browse_trace(options, *input, kind, options.tabs.empty() ? "" : chosen[0]->id);
}

}  // namespace kerntop
