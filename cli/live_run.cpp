#include "cli/live_run.hpp"

#include <unistd.h>

#include <csignal>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "cli/with_commands.hpp"
#include "collectors/loading/bpf_object.hpp"
#include "collectors/registry.hpp"
#include "collectors/tasks/task_table.hpp"
#include "collectors/tracefs/raw_pipes.hpp"
#include "collectors/userspace/helper/helpers.hpp"
#include "engine/recorder.hpp"
#include "recording/history.hpp"
#include "recording/recording_file.hpp"

namespace kerntop {
namespace {

// Soon enough to feel immediate, and long enough for its figures to mean something.
constexpr int64_t kFirstScreenIntervalNs = 100 * kMillisecond;

void check_filter(const Filter& filter) {
  for (const int32_t pid : filter.pids) {
    if (kill(pid, 0) != 0 && errno == ESRCH) fail("there is no process {}; pgrep NAME finds a pid", pid);
    const auto leader = number_after(read_file(fmt::format("/proc/{}/status", pid)).value_or(""), "Tgid:");
    if (leader && *leader != pid) fail("{} is a thread of process {}; use -p {}", pid, *leader, *leader);
  }
  for (const std::string& cgroup : filter.cgroups()) {
    if (!Cgroups().may_exist(cgroup))
      fail("there is no cgroup {}; /proc/PID/cgroup gives a process's", cgroup);
  }
}

std::unique_ptr<Destination> open_recording(const Options& options) {
  if (options.record.empty()) return nullptr;
  return in_own_process([&] {
    return std::make_unique<RecordingFile>(options.record, options.record_limit_bytes, options.append);
  });
}

std::string shortage_text(const MemoryLeft::Reading& left) {
  return fmt::format("only {} of memory is left {}", format_value(Unit::bytes, left.bytes), left.where);
}

int64_t threads_on_machine() {
  return MachineFigures::threads_in(MachineFigures::read_or_nothing("/proc/loadavg"));
}

void require_room(const MemoryLeft::Reading& left) {
  const MemoryBudget least = MemoryBudget::fit({.threads = threads_on_machine()}, left.bytes);
  if (least.core_fits) return;
  fail(
      "{}, and kerntop needs {} and takes no more than half; starting might get another process killed or "
      "throttled{}",
      shortage_text(left), format_value(Unit::bytes, least.core_bytes),
      left.where.starts_with("in cgroup")
          ? "; start it in another cgroup, as systemd-run --scope kerntop does"
          : "");
}

// Settling in takes memory already.
StopSignals& settle_in_and_watch_signals(const Options& options, const MemoryLeft& memory) {
  require_room(memory.read());
  settle_in(options.keeps_priority);
  return StopSignals::watch();
}

bool needs_buffers(const TabSpec& spec) { return spec.streams && !spec.presentation.only_to_explain; }

}  // namespace

std::vector<PlannedTab> plan_tabs(const Options& options) {
  const std::vector<TabEntry> entries = registry(options.capture);
  std::vector<SpecPtr> specs;
  specs.reserve(entries.size());
  for (const TabEntry& entry : entries) specs.push_back(entry.spec);
  std::vector<PlannedTab> tabs;
  for (const SpecPtr& spec : options.choose(specs))
    tabs.push_back(
        {entries[static_cast<size_t>(std::find(specs.begin(), specs.end(), spec) - specs.begin())]});
  if (std::ranges::any_of(
          tabs, [](const PlannedTab& tab) { return tab.entry.spec->presentation.looks_for_stalls; })) {
    for (const TabEntry& entry : tabs_for_findings(options.capture)) tabs.push_back({entry});
  }
  check_filter(options.capture.filter);
  if (!options.explained_pids.empty()) check_filter({.pids = {options.explained_pids.front()}});
  return tabs;
}

void require_a_working_tab(const Frame& frame) {
  std::vector<std::string> reasons;
  std::vector<std::string> named;
  for (const SnapshotPtr& tab : frame.tabs) {
    if (tab->spec->presentation.only_for_findings) continue;
    if (tab->health.collected()) return;
    const std::string& reason = tab->health.reason;
    const bool repeats = std::any_of(reasons.begin(), reasons.end(), [&](const std::string& earlier) {
      return earlier == reason ||
             (earlier.starts_with("no permission") && reason.starts_with("no permission"));
    });
    if (tab->health.state == State::off || repeats) continue;
    reasons.push_back(reason);
    named.push_back(tab->spec->id + ": " + reason);
  }
  if (!reasons.empty()) throw Failure(reasons.size() == 1 ? reasons[0] : join(named, "; "));
}

LiveRun::LiveRun(const Options& options)
    : options_(options),
      recording_(open_recording(options)),
      signals_(settle_in_and_watch_signals(options, memory_left_)),
      engine_({.iterations = options.iterations, .hurry_fd = signals_.hurry_fd()}) {}

LiveRun::~LiveRun() = default;

void LiveRun::fit_into_memory(const std::vector<PlannedTab>& tabs, Capture& capture) {
  const int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const auto streaming = static_cast<size_t>(std::count_if(
      tabs.begin(), tabs.end(), [](const PlannedTab& tab) { return needs_buffers(*tab.entry.spec); }));
  const MemoryBudget::Wishes wishes{
      .cpus = cpus,
      .threads = threads_on_machine(),
      .table_entries = capture.table_entries != 0
                           ? capture.table_entries
                           : Kernel::usual_table_entries(sysconf(_SC_NPROCESSORS_CONF)),
      .buffer_bytes = capture.buffer_bytes != 0 ? capture.buffer_bytes : RawPipes::budgeted_bytes(cpus),
      // A tab takes a second buffer for the events that must not be filtered.
      .trace_buffers =
          streaming + (streaming > 0 && (capture.names_tasks() || capture.memory.stacks) ? 1 : 0),
      .history_bytes = on_history_budget ? History::kBudgetBytes : 0};
  const MemoryLeft::Reading left = memory_left_.read();
  budget_ = MemoryBudget::fit(wishes, left.bytes);
  capture.table_entries = budget_.table_entries;
  capture.buffer_bytes = budget_.buffer_bytes;
  capture.most_threads = 2 * (wishes.threads + static_cast<int64_t>(budget_.table_entries));
  BpfObject::limit_rings(budget_.ring_bytes);
  if (on_history_budget) on_history_budget(budget_.history_bytes, budget_.long_history_bytes(wishes.threads));
  if (!budget_.streaming_fits) no_room_to_stream_ = "it is left out, because " + shortage_text(left);
  if (budget_.shrunk)
    engine_.add_warning(shortage_text(left) + ", so tables and buffers are smaller than usual");
}

// A tab may be opened long after the start, so what is left is read again.
std::unique_ptr<Collector> LiveRun::make_collector(const TabEntry& entry) {
  const int64_t cpus = sysconf(_SC_NPROCESSORS_ONLN);
  const int64_t buffers =
      needs_buffers(*entry.spec) ? MemoryBudget::new_buffer_bytes(cpus) + 2 * cpus * budget_.buffer_bytes : 0;
  const MemoryLeft::Reading left = memory_left_.read();
  std::string no_room = needs_buffers(*entry.spec) ? no_room_to_stream_ : "";
  if (no_room.empty() && left.bytes < MemoryBudget::kLowWaterBytes + buffers)
    no_room = "it is left out, because " + shortage_text(left);
  if (!no_room.empty() && (entry.make_without_buffers == nullptr || buffers == 0)) throw Failure(no_room);
  auto collector =
      no_room.empty() ? entry.make(*kernel_) : entry.make_without_buffers(*kernel_, shortage_text(left));
  if (!kernel_->capture().watches_all()) tasks_ = &kernel_->tasks().table();
  // With no screen to show them, they are masked as they are read, which spares the sinks a copy of each
  // frame.
  const bool masked = options_.batch && options_.commands == CommandLines::masked;
  return kernel_->capture().with_commands ? with_commands(std::move(collector), *kernel_, masked)
                                          : std::move(collector);
}

void LiveRun::attach(const std::vector<PlannedTab>& tabs, Capture capture) {
  if (recording_) {
    const bool alone_matters = options_.batch && options_.mode == Mode::watch;
    engine_.add_sink(std::make_shared<Recorder>(std::move(recording_), options_.commands),
                     {"the recording in " + options_.record,
                      alone_matters ? Engine::OnFailure::try_again_or_end : Engine::OnFailure::try_again});
  }
  capture.watchdog_pid = watchdog_.pid();
  // They are read only where they can be seen.
  const bool only_printed = options_.batch && options_.mode != Mode::start && options_.record.empty();
  capture.with_commands = options_.commands != CommandLines::none && !options_.follow &&
                          (!only_printed || options_.format->shows_commands);
  fit_into_memory(tabs, capture);
  kernel_.emplace(std::move(capture), options_.interval_ns);
  kernel_->explained_pid() = options_.explained_pids.empty() ? 0 : options_.explained_pids.front();
  std::vector<LiveTab> live;
  std::vector<TabEntry> entries;
  for (const PlannedTab& tab : tabs) {
    live.push_back({tab.entry.spec, [this, entry = tab.entry] { return make_collector(entry); }, tab.wanted});
    entries.push_back(tab.entry);
  }
  cost_.emplace(options_, entries, *kernel_);
  sampler_.emplace(
      live,
      Clock::Pace{options_.interval_ns, options_.batch ? 0 : kFirstScreenIntervalNs, options_.duration_ns},
      [this](Frame& frame) { finish_frame(frame); });
}

// What a filter leaves out is not in the frame, so only this tells a filter that matches nothing from a calm.
void LiveRun::count_watched_threads(Frame& frame) const {
  // A frame may be put together a little after its interval has ended.
  constexpr int64_t kSlackNs = 2 * kSecond;
  TaskTable* tasks = tasks_;
  if (tasks == nullptr) return;
  frame.machine.push_back(
      {"watched_threads", tasks->watched_threads(monotonic_ns() - frame.interval_ns - kSlackNs)});
}

void LiveRun::retreat_if_memory_is_short() {
  const MemoryLeft::Reading left = memory_left_.read();
  const bool is_short = left.bytes < MemoryBudget::kLowWaterBytes;
  if (on_history_budget)
    on_history_budget(is_short ? 0 : budget_.history_bytes, budget_.long_history_bytes(figures_.threads()));
  if (is_short) sampler_->stop_streaming("it was stopped, because " + shortage_text(left));
}

// What the helpers answer too late for it would be in no frame at all.
void LiveRun::prepare_for_last_frame(const Frame& frame) {
  // The first frame only tells how things stand, and does not count.
  if (frames_++ > 0) elapsed_ns_ += frame.interval_ns;
  const bool is_time_up =
      options_.duration_ns != 0 && elapsed_ns_ + options_.interval_ns >= options_.duration_ns;
  if (!options_.batch || (frames_ != options_.iterations && !is_time_up)) return;
  sampler_->expect_end();
  kernel_->part<Helpers>().expect_end();
}

void LiveRun::finish_frame(Frame& frame) {
  // Loading, and large tables that come and go, leave holes in the heap that would stay resident.
  const int64_t trim_every_ns = std::clamp(10 * frame.interval_ns, 10 * kSecond, 60 * kSecond);
  figures_.fill(frame, kernel_->part<QueuedBytes>());
  count_watched_threads(frame);
  cost_->measure(frame);
  prepare_for_last_frame(frame);
  retreat_if_memory_is_short();
  if (trimmed_ns_ != 0 && monotonic_ns() - trimmed_ns_ < trim_every_ns) return;
  kernel_->release_types();
  trim_heap();
  trimmed_ns_ = monotonic_ns();
}

FramePtr LiveRun::start() {
  FramePtr first = sampler_->start(signals_.stop_fd());
  while_attaching_.reset();
  return first;
}

void LiveRun::run(const std::function<void(const Frame&)>& on_start, int other_stop_fd) {
  engine_.run([&](const TakeFrame& take) {
    const FramePtr first = start();
    if (!first) return;
    require_a_working_tab(*first);
    on_start(*first);
    sampler_->run(take, signals_.stop_fd(), other_stop_fd);
  });
}

}  // namespace kerntop
