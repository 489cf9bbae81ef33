#include "collectors/waits/programs/program_signs.hpp"

#include <sys/socket.h>
#include <sys/stat.h>

#include "collectors/kernel/system_calls.hpp"
#include "collectors/waits/sleeper.hpp"

namespace kerntop {
namespace {

using Candidate = ProgramSigns::Candidate;

constexpr int64_t kOftenPerSecond = 20;
constexpr int64_t kBusyDivisor = 10;

const Runtime* runtime_of(const ProgramNames& names) {
  const auto found =
      std::ranges::find_if(all_runtimes(), [&](const Runtime* each) { return each->recognises(names); });
  return found != all_runtimes().end() ? *found : nullptr;
}

bool sleeps_long(const Candidate& candidate, int64_t tick_ns) {
  return candidate.asleep_ns != 0 && tick_ns - candidate.asleep_ns >= static_cast<int64_t>(STUCK_AFTER_NS);
}

ThreadSigns signs_of(const Candidate& candidate, int64_t tick_ns) {
  return {candidate.task.thread->name, sleeps_long(candidate, tick_ns), candidate.wakes_often,
          candidate.is_busy};
}

WaitSource::Question question_about(const Task& task) {
  return {task.thread->key, task.thread->tid, WISH_ALWAYS};
}

bool is_socket(const KernelObject& file) {
  return S_ISSOCK(file.follow("file.f_inode").number("inode.i_mode"));
}

// A server's connection is among its first descriptors, and a set that has more than a few is no wait for one
// thing.
bool ignores_its_socket(const KernelObject& task, uint64_t epoll) {
  constexpr uint64_t kFirstDescriptors = 32;
  constexpr size_t kMostWatched = 8;
  std::vector<KernelObject> nodes{
      open_file(task, epoll).follow("file.private_data").member("eventpoll.rbr").pointer()};
  for (size_t index = 0; index < nodes.size(); ++index) {
    const KernelObject item = nodes[index].container("epitem.rbn");
    if (index == kMostWatched || is_socket(item.member("epitem.ffd").pointer())) return false;
    for (const KernelObject& child : {nodes[index].pointer(1), nodes[index].pointer(2)}) {
      if (child) nodes.push_back(child);
    }
  }
  // The first three may be a journal's.
  for (uint64_t descriptor = 3; descriptor < kFirstDescriptors; ++descriptor) {
    const KernelObject file = open_file(task, descriptor);
    if (is_socket(file) && file.follow("file.private_data").number("socket.type") == SOCK_STREAM) return true;
  }
  return false;
}

}  // namespace

int32_t own_id_of(const KernelObject& task) {
  const KernelObject ids = task.follow("task_struct.thread_pid");
  return static_cast<int32_t>(
      ids.member("pid.numbers").element("upid", ids.number("pid.level")).number("upid.nr"));
}

Suspect suspect_at(const KernelObject& task, Task labels) {
  const int32_t pid = labels.process->pid;
  return {std::move(labels), task.address(), {pid, own_id_of(task)}};
}

ProgramSigns::Program* ProgramSigns::program_of(const ThreadTimes& times) {
  const Label& process = *times.task.process;
  if (times.kernel_thread || process.pid == 0 || process.exited) return nullptr;
  auto known = programs_.find(process.key);
  if (known == programs_.end()) {
    // One thread by itself has nobody to wait for, unless its family shares its locks.
    const Runtime* runtime = runtime_of({process.name});
    if (times.task.thread->tid == process.pid && (runtime == nullptr || !runtime->is_a_family))
      return nullptr;
    known = programs_.try_emplace(process.key).first;
  }
  Program& program = known->second;
  // A new name may be a new program.
  if (!program.process || program.process->name != process.name) program = {times.task.process};
  if (program.runtime == nullptr) program.runtime = runtime_of({process.name, {}, times.task.thread->name});
  return &program;
}

void ProgramSigns::advance(const SchedProbe::Batches& batches, const std::function<void(uint64_t)>& stirred) {
  for (const auto& batch : batches) {
    const int64_t interval_ns = batch->tick_ns - std::exchange(batch_ns_, batch->tick_ns);
    for (auto& [key, program] : programs_) program.locked_out_ns = 0;
    // A process's first thread may come before the one that shows it to have several, or to have a runtime.
    const auto meet = [&](const ThreadTimes& times) { program_of(times); };
    batch->each_thread(meet, interval_ns);
    const auto consider = [&](const ThreadTimes& times) {
      const auto known = programs_.find(times.task.process->key);
      const uint32_t kind = times.latest_kind;
      if (known == programs_.end() || (kind != TIME_RUN && times.time_ns.at(kind) == interval_ns)) return;
      Program& program = known->second;
      if (program.is_identified && program.runtime == nullptr) return;
      const uint64_t key = times.task.thread->key;
      const bool ran = times.time_ns[TIME_RUN] + times.time_ns[TIME_RUNNABLE] != 0;
      if (ran) stirred(key);
      program.locked_out_ns += times.time_ns[TIME_SLEEP_USER_LOCK];
      const Value wakes = times.switches[SWITCH_SLEEP];
      program.candidates[key] = {times.task,
                                 !IS_SLEEP_TIME(kind) ? 0
                                 : ran                ? batch->tick_ns - times.unbroken_ns
                                                      : 1,
                                 wakes > 1 && wakes * kSecond >= kOftenPerSecond * interval_ns,
                                 times.time_ns[TIME_RUN] > interval_ns / kBusyDivisor};
      if (times.task.thread->exited) program.candidates.erase(key);
    };
    batch->each_thread(consider, interval_ns);
  }
}

void ProgramSigns::identify(KernelMemory& memory) {
  std::vector<WaitSource::Question> questions;
  FlatMap<Program*> asked;
  for (auto& [key, program] : programs_) {
    program.is_identified = program.is_identified || program.runtime != nullptr;
    if (program.is_identified || program.candidates.empty()) continue;
    questions.push_back(question_about(program.candidates.begin()->second.task));
    asked[questions.back().key] = &program;
  }
  for (const thread_record& record : memory.source().threads(questions)) {
    Program* program = asked[record.key];
    if (program == nullptr) continue;
    const KernelObject file = memory.at(record.task).follow("task_struct.mm").follow("mm_struct.exe_file");
    program->runtime = runtime_of({program->process->name, file.member("file.f_path")
                                                               .follow("path.dentry")
                                                               .member("dentry.d_name")
                                                               .follow("qstr.name")
                                                               .text()});
    program->is_identified = true;
  }
  asked.for_each([](uint64_t /*key*/, Program* program) {
    if (program != nullptr && program->runtime == nullptr) program->candidates = {};
  });
}

bool ProgramSigns::is_worth_a_look(const Program& program, int64_t tick_ns) {
  return program.runtime != nullptr && std::ranges::any_of(program.candidates, [&](const auto& each) {
           return program.runtime->is_worth_a_look(signs_of(each.second, tick_ns));
         });
}

std::vector<Suspect> ProgramSigns::suspects_of(std::span<Program* const> some, KernelMemory& memory,
                                               int64_t tick_ns) {
  std::vector<WaitSource::Question> questions;
  FlatMap<std::pair<const Runtime*, Candidate>> asked;
  for (Program* program : some) {
    std::erase_if(program->candidates, [&](const auto& each) {
      const Candidate& candidate = each.second;
      if (program->runtime->is_worth_a_look(signs_of(candidate, tick_ns))) {
        questions.push_back(question_about(candidate.task));
        asked[each.first] = {program->runtime, candidate};
      }
      // One that has only just fallen asleep may never stir again.
      return candidate.asleep_ns == 0 || sleeps_long(candidate, tick_ns);
    });
  }
  std::vector<Suspect> suspects;
  for (const thread_record& record : memory.source().threads(questions)) {
    const auto* entry = asked.find(record.key);
    if (entry == nullptr) continue;
    const KernelObject task = memory.at(record.task);
    ThreadSigns signs = signs_of(entry->second, tick_ns);
    if ((record.flags & (THREAD_ASLEEP | THREAD_BLOCKED)) == THREAD_ASLEEP)
      signs.sleep = sleep_in_call(record.syscall);
    signs.ignores_its_socket = signs.sleep == SLEEP_EPOLL && ignores_its_socket(task, record.arguments[0]);
    if (!entry->first->may_wait(signs)) continue;
    Suspect& suspect = suspects.emplace_back(suspect_at(task, entry->second.task));
    if (signs.sleep == SLEEP_FUTEX) suspect.asked.futex = record.arguments[0];
  }
  return suspects;
}

void ProgramSigns::forget_ended(TaskTable& table) {
  std::erase_if(programs_, [&](const auto& each) {
    const auto first = table.by_key(each.first);
    return !first || first->task.process->exited;
  });
}

}  // namespace kerntop
