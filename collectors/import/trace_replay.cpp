#include "collectors/import/trace_replay.hpp"

#include <bit>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tabs/memory/tab.hpp"

namespace kerntop {
namespace {

// Some 73 years, which leaves room to add an interval or an offset.
constexpr int64_t kLatestTime = int64_t{1} << 61U;
constexpr const char* kLoss = "events were lost while the file was recorded; record with larger buffers";

}  // namespace

class TraceReplay::Tasks : public TaskSource {
 public:
  explicit Tasks(const Filter& filter) : TaskSource(filter), pids_(filter.pids) {}

  ThreadInfo resolve(int32_t global_tid, int64_t time_ns) override {
    return table()
        .by_tid(global_tid, time_ns)
        .value_or(ThreadInfo{Task::all(unknown_label()), pids_.empty()});
  }

  TaskUpdate* find(int32_t tid) { return threads_.find(static_cast<uint32_t>(tid)); }

  TaskUpdate& create(int32_t pid, int32_t tid, const std::string& comm) {
    TaskUpdate update;
    update.key = update.process_key = mix(++created_, 0);
    update.global_tid = update.tid = tid;
    update.pid = pid;
    update.comm = update.process_comm = comm;
    update.watched = pids_.empty() || std::find(pids_.begin(), pids_.end(), pid) != pids_.end();
    if (pid != tid) {
      const TaskUpdate* leader = find(pid);
      update.process_key = leader != nullptr ? leader->process_key : create(pid, pid, comm).process_key;
    }
    TaskUpdate& stored = threads_[static_cast<uint32_t>(tid)] = std::move(update);
    publish(stored);
    return stored;
  }

  // A leader that has exited is named again, though its process lives on: another thread has called exec.
  bool replace_leader(const TaskUpdate& old, const std::string& comm, int64_t time_ns) {
    const auto process = table().process(old.process_key);
    if (old.tid != old.pid || !process || process->process->exited) return false;
    TaskUpdate heir = old;
    heir.key = mix(++created_, 0);
    heir.comm = comm;
    heir.exited = false;
    publish(threads_[static_cast<uint32_t>(heir.tid)] = heir);
    threads_.for_each([&](uint64_t /*tid*/, TaskUpdate& other) {
      if (other.process_key != heir.process_key || other.key == heir.key || other.exited) return;
      other.exited = true;
      other.time_ns = time_ns;
      publish(other);
    });
    return true;
  }

  void publish(TaskUpdate& update) {
    const TaskUpdate* leader = find(update.pid);
    if (leader != nullptr && leader->process_key == update.process_key) update.process_comm = leader->comm;
    table().apply(update);
  }

  void forget_exited(int64_t before_ns) {
    threads_.erase_if([&](const TaskUpdate& update) { return update.exited && update.time_ns < before_ns; });
    table().reclaim(before_ns);
  }

 private:
  std::vector<int32_t> pids_;
  FlatMap<TaskUpdate> threads_;
  uint64_t created_ = 0;
};

TraceReplay::TraceReplay(Settings settings)
    : settings_(std::move(settings)), tasks_(std::make_unique<Tasks>(settings_.filter)), io_(*tasks_) {}

std::vector<SpecPtr> TraceReplay::specs(bool with_stacks) {
  // No trace file has RSS.
  auto memory = std::make_shared<TabSpec>(*memory_spec({.stacks = with_stacks}));
  if (!with_stacks) memory->sort = "peak_held_bytes";
  return {io_spec(false), memory};
}

TraceReplay::~TraceReplay() = default;

void TraceReplay::set_page_size(uint64_t bytes) {
  if (bytes < 1024 || bytes > 1U << 20U || !std::has_single_bit(bytes))
    fail("the file's page size of {} bytes is impossible", bytes);
  if (memory_) return;
  const Filter& filter = settings_.filter;
  memory_.emplace(*tasks_, static_cast<int64_t>(bytes), settings_.page_limit_bytes,
                  filter.pids.empty() && filter.comm.empty());
  decoder_.emplace();
  decoder_->add(io_events_);
  decoder_->add(memory_events_.emplace(*memory_));
  if (wants_stacks())
    memory_events_->use_stacks(
        [this](std::span<const uint64_t> addresses) { return name_frames(addresses); });
}

void TraceReplay::learn(const EventFormat& format) {
  names_[format.id] = format.system + ":" + format.name;
  decoder_->learn(format);
}

void TraceReplay::distrust_clock(const std::string& clock) {
  odd_clock_ = clock;
  io_.distrust_times();
}

bool TraceReplay::knows_task(int32_t tid) { return tid <= 0 || tasks_->find(tid) != nullptr; }

void TraceReplay::name_task(int64_t time_ns, int32_t pid, int32_t tid, const std::string& comm) {
  if (tid <= 0 || pid <= 0) return;
  TaskUpdate* known = tasks_->find(tid);
  if (known == nullptr || known->exited || known->pid != pid) {
    if (known == nullptr || known->pid != pid || !tasks_->replace_leader(*known, comm, time_ns))
      tasks_->create(pid, tid, comm);
  } else {
    known->comm = comm;
    known->time_ns = time_ns;
    tasks_->publish(*known);
  }
  if (decoder_) decoder_->recheck_tasks();
}

void TraceReplay::fork_task(int64_t time_ns, int32_t pid, int32_t tid, int32_t parent_tid) {
  const TaskUpdate* parent = tasks_->find(parent_tid);
  const std::string comm = parent != nullptr ? parent->comm : unknown_label()->name;
  exit_task(time_ns, tid);
  name_task(time_ns, pid, tid, comm);
}

void TraceReplay::exit_task(int64_t time_ns, int32_t tid) {
  TaskUpdate* known = tasks_->find(tid);
  if (known == nullptr || known->exited) return;
  known->exited = true;
  known->time_ns = time_ns;
  tasks_->publish(*known);
}

void TraceReplay::event(int64_t time_ns, int32_t pid, int32_t tid, std::string_view raw,
                        std::span<const uint64_t> stack) {
  constexpr int64_t kMostEmptyFrames = 1000;
  ++events_;
  if (odd_clock_.empty()) latest_ns_ = std::clamp(time_ns, latest_ns_, kLatestTime);
  if (!frame_began_ns_) frame_began_ns_ = latest_ns_;
  while (decoder_ && latest_ns_ - *frame_began_ns_ > settings_.interval_ns) {
    const int64_t frames = (latest_ns_ - *frame_began_ns_ - 1) / settings_.interval_ns;
    const bool skips = frames > kMostEmptyFrames && used_events_ == used_before_frame_;
    cut(*frame_began_ns_ + (skips ? frames : 1) * settings_.interval_ns);
  }
  if (!knows_task(tid)) name_task(latest_ns_, pid, tid, unknown_label()->name);
  if (decoder_ && decoder_->decode(latest_ns_, raw, tid)) {
    ++used_events_;
    if (!stack.empty()) memory_events_->add_stack(tid, TraceEvent::in_interrupt(raw), stack);
  } else {
    ++unused_by_id_[EventDecoder::id_of(raw)];
  }
}

void TraceReplay::lose(int64_t events) {
  lost_ = saturating_sum(lost_, std::max<int64_t>(events, 1));
  ever_lost_ = true;
  if (decoder_) decoder_->gap();
}

SnapshotPtr TraceReplay::finish_tab(SnapshotBuilder& tab, const EventSink& sink, int64_t interval_ns) const {
  Health& health = tab.health();
  health.lost = saturating_sum(health.lost, lost_);
  health.note = note + (note.empty() || health.note.empty() ? "" : "; ") + health.note;
  if (std::ranges::any_of(sampled_ids_, [&](uint64_t id) { return decoder_->sink_of(id) == &sink; }))
    health.degrade(
        "the file has only a sample of the events, so counts are far too low; record without -F, or with -c "
        "1");
  if (!odd_clock_.empty()) {
    health.degrade(fmt::format(
        "the file's clock, {}, does not count nanoseconds, so times are unknown and the file is one frame; "
        "record with -C mono or --tsc2nsec",
        odd_clock_));
  }
  return tab.finish(interval_ns);
}

SnapshotPtr TraceReplay::take_io(int64_t interval_ns) {
  SnapshotBuilder io(specs_[0]);
  io_.take(io);
  if (!io_events_.has_exits()) {
    return empty_snapshot(specs_[0], State::unavailable,
                          io_events_.has_entries()
                              ? "the file has entries of system calls, but their exits are missing; record "
                                "syscalls:sys_exit_read and the like too"
                              : "the file has no syscalls:sys_exit_read or similar events");
  }
  if (lost_ > 0) io.health().degrade(kLoss);
  if (const auto calls = io_events_.calls_without_exits(); !calls.empty()) {
    io.health().degrade(
        fmt::format("the exits of {} are missing, so those calls are not counted; record "
                    "syscalls:sys_exit_{} too",
                    join(calls, ", "), calls[0]));
  }
  if (io_events_.misses_signals())
    io.health().note = "calls that failed with EINTR count only if the file has signal:signal_deliver events";
  return finish_tab(io, io_events_, interval_ns);
}

SnapshotPtr TraceReplay::take_memory(int64_t interval_ns) {
  SnapshotBuilder memory(specs_[1]);
  memory_->take(memory);
  if (!memory_events_->has_allocations())
    return empty_snapshot(specs_[1], State::unavailable, "the file has no kmem:mm_page_alloc events");
  if (ever_lost_) memory.health().degrade(kLoss);
  if (!memory_events_->has_frees())
    memory.health().degrade("the file has no kmem:mm_page_free events, so held memory is too high");
  if (wants_stacks() && !memory_events_->has_seen_stacks())
    memory.health().degrade(
        "the file has no stacks of allocations; record with perf record -g, or trace-cmd record -T");
  memory.health().note = memory_note + (memory_note.empty() || stack_note.empty() ? "" : "; ") + stack_note;
  return finish_tab(memory, *memory_events_, interval_ns);
}

void TraceReplay::cut(int64_t end_ns) {
  auto frame = std::make_shared<Frame>();
  frame->time_ns = std::max<int64_t>(end_ns + std::clamp(wall_offset_ns, -kLatestTime, kLatestTime), 0);
  frame->interval_ns = end_ns - *frame_began_ns_;
  frame->host = host;
  frame->tabs = {take_io(frame->interval_ns), take_memory(frame->interval_ns)};

  tasks_->forget_exited(*std::exchange(frame_began_ns_, end_ns));
  decoder_->recheck_tasks();
  lost_ = 0;
  used_before_frame_ = used_events_;
  if (used_events_ > 0) settings_.on_frame(frame);
}

void TraceReplay::finish() {
  if (used_events_ > 0) return cut(latest_ns_);
  const std::string unused = unused_events();
  fail(
      "it has no events that kerntop uses ({}); record syscalls:sys_enter_read, sys_exit_read and the like, "
      "or kmem:mm_page_alloc and mm_page_free",
      unused.empty() ? "it has none at all" : "only " + unused);
}

std::string TraceReplay::unused_events() const {
  constexpr size_t kMostListed = 30;
  std::map<std::string, int64_t> counts = unused_by_name_;
  for (const auto& [id, count] : unused_by_id_)
    counts[names_.contains(id) ? names_.at(id) : fmt::format("event {}", id)] += count;
  std::vector<std::string> listed;
  for (const auto& [name, count] : counts) {
    if (listed.size() < kMostListed) listed.push_back(fmt::format("{} ({})", name, count));
  }
  if (counts.size() > kMostListed) listed.push_back(fmt::format("and {} more", counts.size() - kMostListed));
  return join(listed, ", ");
}

}  // namespace kerntop
