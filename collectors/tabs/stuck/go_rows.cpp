#include "collectors/tabs/stuck/go_rows.hpp"

#include "collectors/kernel/notes.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {
namespace {

// All who wait for one lock have the same words, so that they are one finding. The oldest's function stands
// for them.
std::string go_phrase(const GoWatch::Queue& queue, std::span<const GoWatch::Queue> all) {
  const std::string* first = nullptr;
  for (const GoWatch::Queue& each : all) {
    if (each.task.process->key != queue.task.process->key || each.waiters.lock != queue.waiters.lock)
      continue;
    if (first == nullptr) first = &each.waiters.frames.front();
    if (*first != each.waiters.frames.front())
      return fmt::format("for a Go mutex in {} and elsewhere", *first);
  }
  return "for a Go mutex in " + queue.waiters.frames.front();
}

// Goroutines that wait have no thread, so they stand in the place of the process's first.
LabelPtr goroutines_label(const GoWatch::Queue& queue, std::string phrase) {
  using Words = std::vector<std::string>;
  const GoroutineGroup& waiters = queue.waiters;
  const int32_t pid = queue.task.process->pid;
  auto label = std::make_shared<Label>(*queue.task.thread);
  label->key = mix(queue.task.process->key, waiters.id);
  label->tid = pid;
  label->exited = false;
  label->name = fmt::format("goroutine {}", waiters.id) +
                (waiters.count > 1 ? fmt::format(" and {} more", waiters.count - 1) : "");
  label->fields.insert(label->fields.end(), {{"frames", Words()},
                                             {"chain", std::vector<int64_t>{pid}},
                                             {"user_frames", waiters.frames},
                                             {"chain_names", Words{queue.task.process->name}},
                                             {"chain_waits", Words{std::move(phrase)}},
                                             {"goroutines", waiters.count}});
  return label;
}

}  // namespace

void add_go_rows(GoWatch& watch, const SchedProbe::Batches& batches, const LabelPtr& owner,
                 SnapshotBuilder& into) {
  for (const auto& batch : batches) {
    const auto note = [&](const ThreadTimes& times) { watch.note(times); };
    if (watch.wants_sleepers()) {
      batch->each_thread(note);
    } else {
      std::ranges::for_each(batch->threads, note);
    }
  }
  std::string caveat;
  const std::vector<GoWatch::Queue> queues = watch.update(caveat);
  add_note(into.health(), caveat);
  const std::string type(waits::go_mutex.type);
  for (const GoWatch::Queue& queue : queues) {
    const GoroutineGroup& waiters = queue.waiters;
    const std::string& function = waiters.frames.front();
    // No standard tool shows a goroutine without stopping or signalling its process.
    const LabelPtr lock =
        keyed_label(mix(mix(queue.task.process->key, waiters.lock), hash_text(function)), function,
                    {{"address", fmt::format("{:#x}", waiters.lock)},
                     {"type", type},
                     {"confirm", fmt::format("kerntop --explain {}", queue.task.process->pid)}});
    Task task = queue.task;
    task.thread = goroutines_label(queue, go_phrase(queue, queues));
    into.add(task, {{"owner", owner}, {"lock", lock}, {"type", named_label(type)}},
             {{"waiters", waiters.count}, {"age_ns", waiters.age_ns}});
  }
}

}  // namespace kerntop
