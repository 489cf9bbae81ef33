#include <unistd.h>

#include "base/failure.hpp"
#include "cli/history_feed.hpp"
#include "cli/modes.hpp"
#include "cli/printer.hpp"
#include "cli/process.hpp"
#include "cli/recording_feed.hpp"
#include "collectors/import/trace_files.hpp"
#include "collectors/import/trace_replay.hpp"
#include "tui/app.hpp"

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
  const int64_t start_ns =
      std::max<int64_t>(recording.summary(0).time_ns - recording.summary(0).interval_ns, 0);
  const int64_t end_ns = recording.summary(recording.size() - 1).time_ns;
  const TimeRange::Bounds bounds = bounds_of(options, start_ns, end_ns);
  std::vector<size_t> frames;
  for (size_t index = 0; index < recording.size(); ++index) {
    if (bounds.holds(recording.summary(index).time_ns)) frames.push_back(index);
  }
  if (frames.empty())
    fail("no frame is in that range; the recording runs from {} to {}", format_utc(start_ns, 0),
         format_utc(end_ns, 0));
  return frames;
}

std::vector<SpecPtr> specs_of(Recording& recording, const std::vector<size_t>& frames) {
  for (const size_t index : frames) {
    if (const FramePtr frame = recording.frame(index); frame && !frame->tabs.empty()) return frame->specs();
  }
  fail("no frame can be read: {}", recording.damage());
}

int replay_recording(const Options& options) {
  if (options.interval_given)
    fail<UsageError>("--delay cannot change a recording's interval; --cumulative adds its frames up");
  const auto recording =
      reading(options.input, [&] { return std::make_unique<Recording>(options.input, known_specs()); });
  std::vector<size_t> frames = reading(options.input, [&] { return frames_in_range(options, *recording); });
  const std::vector<SpecPtr> specs = reading(options.input, [&] { return specs_of(*recording, frames); });
  const std::vector<SpecPtr> chosen = options.choose(specs);
  if (!options.batch) {
    if (options.iterations != 0)
      frames.resize(std::min(frames.size(), static_cast<size_t>(options.iterations)));
    RecordingFeed feed(*recording, std::move(frames), specs);
    Terminal::reserve_signals();
    run_tui(feed, {options.filtering(), chosen[0]->id, options.cumulative, true}, watch_stop_signals());
    return 0;
  }
  Printer printer(options, options.filtering());
  const int stop_fd = watch_stop_signals();
  for (const size_t index : frames) {
    const FramePtr frame = recording->frame(index);
    if ((frame && !printer.add(*frame)) || wait_readable({stop_fd}, 0)) break;
  }
  printer.finish();
  if (!recording->damage().empty()) complain(fmt::format("{}: {}", options.input, recording->damage()));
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
  TraceReplay replay(
      {options.capture.filter, options.interval_ns, options.capture.page_limit_bytes, on_frame, on_progress});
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
  Printer printer(options, options.preferences);
  const int stop_fd = watch_stop_signals();
  // On a terminal, one line that is rubbed out before anything else is printed.
  const bool redraws = isatty(STDERR_FILENO) != 0;
  size_t shown = 0;
  const auto rub_out = [&] {
    if (shown > 0) write_all(STDERR_FILENO, "\r" + std::string(std::exchange(shown, 0), ' ') + "\r");
  };
  int64_t next_report_ns = monotonic_ns() + (redraws ? kSecond / 2 : 2 * kSecond);
  const auto on_progress = [&](const std::string& progress) {
    if (wait_readable({stop_fd}, 0)) throw Enough();
    if (monotonic_ns() < next_report_ns) return;
    next_report_ns = monotonic_ns() + (redraws ? kSecond / 5 : 5 * kSecond);
    if (!redraws) return complain(progress);
    rub_out();
    shown = display_width(printable(progress));
    write_all(STDERR_FILENO, printable(progress));
  };
  const auto on_frame = [&](const FramePtr& frame) {
    Frame chosen = *frame;
    std::erase_if(chosen.tabs, [&](const SnapshotPtr& tab) {
      return !options.tabs.empty() &&
             std::count(options.tabs.begin(), options.tabs.end(), tab->spec->id) == 0;
    });
    require_a_working_tab(chosen);
    if (options.tabs.empty())
      std::erase_if(chosen.tabs, [](const SnapshotPtr& tab) { return !tab->health.collected(); });
    rub_out();
    if (!printer.add(chosen)) throw Enough();
  };
  const std::string unused = read_trace(options, input, kind, {on_frame, on_progress});
  rub_out();
  printer.finish();
  if (!unused.empty()) complain(unused);
  return 0;
}

int browse_trace(const Options& options, Input& input, FileKind kind, const std::string& first_tab) {
  Terminal::reserve_signals();
  const int stop_fd = watch_stop_signals();
  HistoryFeed feed(TraceReplay::specs(), nullptr, [&](HistoryFeed::Inlet& inlet) {
    int64_t frames = 0;
    const auto on_frame = [&](const FramePtr& frame) {
      inlet.add(frame);
      if (inlet.closing() || ++frames == options.iterations) throw Enough();
    };
    const auto on_progress = [&](const std::string& progress) {
      if (inlet.closing()) throw Enough();
      inlet.set_notice(progress);
    };
    inlet.set_notice(read_trace(options, input, kind, {on_frame, on_progress}));
  });
  run_tui(feed, {options.preferences, first_tab, true, false}, stop_fd);
  limit_exit_time(0);
  return 0;
}

}  // namespace

int run_file(const Options& options) {
  const auto input = reading(options.input, [&] { return std::make_unique<Input>(options.input); });
  const FileKind kind = reading(options.input, [&] { return identify(*input); });
  if (kind == FileKind::recording) return replay_recording(options);
  if (!options.capture.filter.cgroup.empty())
    fail<UsageError>("--cgroup cannot be used with a trace file, which has no cgroups");
  const std::vector<SpecPtr> chosen = options.choose(TraceReplay::specs());
  return options.batch ? print_trace(options, *input, kind)
                       : browse_trace(options, *input, kind, options.tabs.empty() ? "" : chosen[0]->id);
}

}  // namespace kerntop
