#include "collectors/waits/programs/program_watch.hpp"

#include "collectors/waits/task_ids.hpp"

namespace kerntop {
namespace {

// An idle pool shows the same signs as a lock's waiters, so a program in which nothing was found is read less
// and less often, and only a few such in one tick.
constexpr int64_t kLongestPauseNs = 4 * kSecond;
constexpr size_t kMostOnSpec = 8;
constexpr size_t kMostAtStart = 96;
// From this part of the time, waits for a global lock or pauses have a program read at every tick.
constexpr double kTroubledShare = 0.05;
constexpr int64_t kKeptNs = 30 * kSecond;

double share_of(int64_t part_ns, int64_t whole_ns) {
  return std::clamp(static_cast<double>(part_ns) / static_cast<double>(std::max<int64_t>(whole_ns, 1)), 0.0,
                    1.0);
}

Wait wait_for(const ProgramWait& found, uint64_t thread, uint64_t lock_key, const std::string& confirm,
              Holding holding) {
  const std::string type(found.kind->type);
  // Each has an object of its own, since its place in the queue decides whom it waits for.
  return {.object = mix(lock_key, thread),
          .kind = found.kind,
          .type = type,
          .lock = keyed_label(
              lock_key, found.lock,
              {{"address", fmt::format("{:#x}", found.object)}, {"type", type}, {"confirm", confirm}}),
          .phrase = found.phrase,
          .look = [holding = std::move(holding)](Lookups&) { return holding; }};
}

}  // namespace

uint64_t ProgramWatch::subject_key(const ProgramSigns::Program& program) {
  const auto* parent = program.process->field<int64_t>("ppid");
  return program.runtime->is_a_family && parent != nullptr
             ? mix(static_cast<uint64_t>(*parent), 0)
             : mix(program.process->key, hash_text(program.process->name));
}

void ProgramWatch::withdraw(ThreadTracker& tracker) {
  for (const uint64_t key : std::exchange(imposed_, {})) {
    if (TrackedThread* thread = tracker.find(key)) {
      thread->wait.reset();
      thread->recognised = false;
    }
  }
}

void ProgramWatch::gather_suspects(KernelMemory& memory) {
  std::vector<std::pair<int64_t, ProgramSigns::Program*>> due;
  for (auto& [key, program] : signs_.programs()) {
    if (!ProgramSigns::is_worth_a_look(program, tick_ns_)) continue;
    Subject& subject = subjects_[subject_key(program)];
    subject.runtime = program.runtime;
    if (subject.reading.global_lock != 0 && share_of(program.locked_out_ns, kSecond) >= kTroubledShare)
      subject.due_ns = 0;
    if (subject.due_ns <= tick_ns_) due.emplace_back(subject.due_ns, &program);
  }
  // A family's signs are sure ones, and it is read as one, so its members are not rationed.
  std::ranges::stable_sort(due, {}, [](const auto& each) { return each.first; });
  std::vector<ProgramSigns::Program*> chosen;
  size_t on_spec = 0;
  for (const auto& [due_ns, program] : due) {
    if (program->runtime->is_a_family || on_spec++ < (due_ns == 0 ? kMostAtStart : kMostOnSpec))
      chosen.push_back(program);
  }
  for (Suspect& suspect : ProgramSigns::suspects_of(chosen, memory, tick_ns_)) {
    Subject& subject = subjects_[subject_key(signs_.programs().at(suspect.task.process->key))];
    subject.has_news = true;
    subject.first = suspect;
    subject.suspects[suspect.asked.id] = std::move(suspect);
  }
}

void ProgramWatch::ask(uint64_t key, Subject& subject, KernelMemory& memory) {
  const Suspect& first = subject.first.value();
  const KernelObject leader = memory.at(first.address).follow("task_struct.group_leader");
  RuntimeRequest request{
      static_cast<uint32_t>(std::ranges::find(all_runtimes(), subject.runtime) - all_runtimes().begin()),
      own_id_of(leader),
      {},
      {subject.framed.begin(), subject.framed.end()},
      subject.reading.memo};
  JobOrder order{{{first.asked.pid, first.asked.pid}}};
  for (auto& [id, suspect] : subject.suspects) {
    request.threads.push_back(suspect.asked);
    if (suspect.asked.pid != first.asked.pid) order.targets.push_back({suspect.asked.pid, suspect.asked.pid});
  }
  if (request.threads.empty()) request.threads.push_back({first.asked.pid});
  order.request = request.encode();
  subject.has_news = false;
  jobs_.send(order, [this, key, &memory, asked_ns = tick_ns_](std::string_view answer) {
    if (const auto known = subjects_.find(key); known != subjects_.end())
      accept(known->second, Reading::decode(answer), asked_ns, memory);
  });
}

void ProgramWatch::accept(Subject& subject, Reading reading, int64_t asked_ns, KernelMemory& memory) {
  const Reading& before = subject.reading;
  if (before.paused_ns != 0) {
    subject.paused_share = share_of(reading.paused_ns - before.paused_ns, asked_ns - subject.asked_ns);
    subject.collecting_share =
        share_of(reading.collecting_ns - before.collecting_ns, asked_ns - subject.asked_ns);
  }
  if (reading.global_lock != before.global_lock)
    sched_.set_gil(static_cast<int32_t>(memory.at(subject.first.value().address).number("task_struct.tgid")),
                   reading.global_lock);
  subject.is_troubled = !reading.waits.empty() || subject.paused_share >= kTroubledShare;
  subject.due_ns = subject.is_troubled ? 0 : asked_ns + subject.pause_ns;
  subject.pause_ns = subject.is_troubled ? 0 : std::min(2 * subject.pause_ns + kSecond / 2, kLongestPauseNs);
  subject.reading = std::move(reading);
  subject.asked_ns = asked_ns;
  if (subject.has_news) return;
  std::set<int32_t> waiters;
  for (const ProgramWait& wait : subject.reading.waits) waiters.insert(wait.thread);
  std::erase_if(subject.suspects, [&](const auto& each) { return !waiters.contains(each.first); });
}

const Suspect* ProgramWatch::thread_of(Subject& subject, int32_t id, const ChainTools& tools) {
  if (id == 0) return nullptr;
  if (const auto known = subject.suspects.find(id); known != subject.suspects.end()) return &known->second;
  const KernelObject neighbour = tools.memory.at(subject.first.value().address);
  const KernelObject task = thread_by_id(neighbour, static_cast<uint64_t>(id));
  const auto bond = [&](const KernelObject& each) {
    return (subject.runtime->is_a_family ? each.follow("task_struct.real_parent") : each)
        .follow("task_struct.signal");
  };
  const auto info = task && bond(task) == bond(neighbour)
                        ? tools.table.by_tid(static_cast<int32_t>(task.number("task_struct.pid")), INT64_MAX)
                        : std::nullopt;
  return info ? &(subject.suspects[id] = suspect_at(task, info->task)) : nullptr;
}

void ProgramWatch::impose(Subject& subject, const ChainTools& tools, std::vector<uint64_t>& waiting) {
  const Reading& reading = subject.reading;
  const bool is_fresh = subject.asked_ns == tick_ns_;
  std::vector<uint64_t> keys;
  std::vector<const ProgramWait*> waits;
  for (const ProgramWait& wait : reading.waits) {
    const Suspect* waiter = thread_of(subject, wait.thread, tools);
    // An old answer holds only for a thread that has slept since.
    if (waiter == nullptr || stirred_ns_[waiter->task.thread->key] > subject.asked_ns) continue;
    keys.push_back(waiter->task.thread->key);
    waits.push_back(&wait);
  }
  tools.tracker.describe(keys, WISH_ALWAYS);
  const auto name_of = [&](int32_t id) {
    return reading.thread(id) != nullptr ? reading.thread(id)->name : "";
  };
  std::map<int32_t, Lasting> lasting;
  for (size_t index = 0; index < keys.size(); ++index) {
    const ProgramWait& found = *waits[index];
    TrackedThread* thread = tools.tracker.find(keys[index]);
    if (thread == nullptr || thread->described_ns != tick_ns_) continue;
    // Waiters wake now and then to look for a deadlock, or to try again.
    const Lasting before = subject.waits[found.thread];
    if (before.object == found.object)
      thread->record.since_ns = std::min<uint64_t>(thread->record.since_ns, before.since_ns);
    lasting[found.thread] = {found.object, thread->record.since_ns};
    if (static_cast<uint64_t>(tick_ns_) < thread->record.since_ns + STUCK_AFTER_NS) continue;
    Holding holding{.certain = is_fresh,
                    .condition = found.condition,
                    .holder_awaits_client = found.holder_awaits_client,
                    .holder_name = name_of(found.holder),
                    .waiter_name = name_of(found.thread)};
    if (const Suspect* holder = thread_of(subject, found.holder, tools)) holding.tasks = {holder->address};
    const Label& process = *subject.first.value().task.process;
    const uint64_t lock_key =
        mix(mix(found.object, hash_text(found.lock)), subject.runtime->is_a_family ? 0 : process.key);
    thread->wait =
        wait_for(found, keys[index], lock_key, subject.runtime->confirm(process.pid), std::move(holding));
    thread->recognised = true;
    imposed_.push_back(keys[index]);
    if (thread->watched) waiting.push_back(keys[index]);
  }
  subject.waits = std::move(lasting);
}

void ProgramWatch::forget_old(TaskTable& table) {
  constexpr int64_t kSweepEveryNs = 5 * kSecond;
  if (tick_ns_ - swept_ns_ < kSweepEveryNs) return;
  swept_ns_ = tick_ns_;
  signs_.forget_ended(table);
  stirred_ns_.erase_if([&](int64_t time_ns) { return tick_ns_ - time_ns > kKeptNs; });
  std::set<uint64_t> living;
  for (const auto& [key, program] : signs_.programs()) {
    if (program.runtime != nullptr) living.insert(subject_key(program));
  }
  std::erase_if(subjects_, [&](const auto& each) { return !living.contains(each.first); });
}

void ProgramWatch::add(const ChainTools& tools, const SchedProbe::Batches& batches, int64_t tick_ns,
                       std::vector<uint64_t>& waiting) {
  // Trouble that began before kerntop is to be in the first frame.
  const int64_t patience_ns = std::exchange(tick_ns_, tick_ns) == 0 ? kSecond : UserSpace::kPatienceNs;
  jobs_.finish(0);
  signs_.advance(batches, [&](uint64_t key) { stirred_ns_[key] = tick_ns; });
  signs_.identify(tools.memory);
  // Where a thread sleeps now is known again only once it has been looked at again.
  for (auto& [key, subject] : subjects_) {
    for (auto& [id, suspect] : subject.suspects) {
      if (stirred_ns_[suspect.task.thread->key] == tick_ns) suspect.asked.futex = 0;
    }
  }
  gather_suspects(tools.memory);
  for (auto& [key, subject] : subjects_) {
    if (subject.first && (subject.has_news || subject.is_troubled) &&
        jobs_.obstacle(subject.first->asked.pid).empty())
      ask(key, subject, tools.memory);
  }
  jobs_.finish(monotonic_ns() + patience_ns);
  note_.clear();
  for (auto& [key, subject] : subjects_) {
    if (!subject.first) continue;
    impose(subject, tools, waiting);
    const int32_t pid = subject.first->asked.pid;
    const bool is_unread = subject.has_news || (subject.asked_ns != tick_ns && !subject.suspects.empty());
    if (const std::string why = is_unread ? jobs_.obstacle(pid) : ""; note_.empty() && !why.empty())
      note_ = fmt::format("the locks inside {} process {} are not seen: {}", subject.runtime->name, pid, why);
  }
  std::ranges::sort(waiting);
  waiting.erase(std::unique(waiting.begin(), waiting.end()), waiting.end());
  forget_old(tools.table);
}

// Whatever a thread of such a program waits for or holds, its own frames say more than its interpreter's.
void ProgramWatch::note_chains(const Waits& waits, const ChainTools& tools) {
  constexpr size_t kMostFramed = 32;
  std::map<Subject*, std::set<int32_t>> wanted;
  for (const auto& chain : waits.chains) {
    for (const auto& link : chain->links) {
      const auto program = signs_.programs().find(link->task.process->key);
      const TrackedThread* thread = tools.tracker.find(link->task.thread->key);
      if (program == signs_.programs().end() || program->second.runtime == nullptr ||
          program->second.runtime->is_a_family || thread == nullptr)
        continue;
      Subject& subject = subjects_[subject_key(program->second)];
      if (wanted[&subject].size() == kMostFramed) continue;
      const Suspect suspect = suspect_at(tools.memory.at(thread->record.task), link->task);
      wanted[&subject].insert(suspect.asked.id);
      subject.runtime = program->second.runtime;
      if (!subject.first) subject.first = suspect;
      subject.has_news = subject.has_news || !subject.framed.contains(suspect.asked.id) ||
                         stirred_ns_[link->task.thread->key] > subject.asked_ns;
    }
  }
  for (auto& [key, subject] : subjects_) subject.framed = std::move(wanted[&subject]);
}

void ProgramWatch::describe(const ChainTools& tools, Waits& into) {
  note_chains(into, tools);
  into.unread_programs = note_;
  for (auto& [key, subject] : subjects_) {
    if (!subject.first ||
        tick_ns_ - subject.asked_ns > (subject.framed.empty() ? 2 * kLongestPauseNs : INT64_MAX))
      continue;
    ProgramState state{subject.first->task, subject.paused_share, subject.collecting_share};
    for (const ProgramThread& thread : subject.reading.threads) {
      const Suspect* suspect = thread_of(subject, thread.id, tools);
      if (suspect == nullptr) continue;
      if (thread.id == subject.reading.global_holder) {
        state.global_holder = suspect->task.thread;
        state.global_holder_frames = thread.frames;
      }
      if (!thread.frames.empty() && stirred_ns_[suspect->task.thread->key] <= subject.asked_ns)
        into.program_frames[suspect->task.thread->key] = thread.frames;
    }
    if (state.global_holder || state.paused_share >= kTroubledShare)
      into.programs.push_back(std::move(state));
  }
}

}  // namespace kerntop
