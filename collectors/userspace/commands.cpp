#include "collectors/userspace/commands.hpp"

#include <algorithm>

#include "base/secrets.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/task_table.hpp"

namespace kerntop {

std::string command_text(std::string cmdline) {
  std::ranges::replace(cmdline, '\0', ' ');
  // A program that rewrites its title pads it.
  cmdline.erase(cmdline.find_last_not_of(' ') + 1);
  return cmdline.size() > kCommandBytes ? cmdline.substr(0, kCommandBytes) + "..." : cmdline;
}

Commands::Commands(Kernel& kernel) : table_(kernel.tasks().table()), reads_(kernel.part<Helpers>()) {}

std::optional<uint64_t> Commands::live_program(uint64_t process_key) const {
  const std::optional<Task> task = table_.process(process_key);
  if (!task || task->process->exited) return std::nullopt;
  // Without BPF no exec is heard of, and a new name is the only sign of one.
  return mix(hash_text(task->process->name), table_.execs(process_key));
}

void Commands::accept(const std::vector<MemoryAnswer>& answers) {
  for (const MemoryAnswer& answer : answers) {
    const auto asked = asked_.extract(answer.pid);
    const auto found = asked ? entries_.find(asked.mapped().key) : entries_.end();
    if (found == entries_.end() || found->second.program != asked.mapped().program) continue;
    Entry& entry = found->second;
    entry.settled = true;
    if (answer.pieces.empty()) continue;
    // A process that has exited reads as empty, or its pid may be another's by now.
    if (live_program(found->first) != entry.program) continue;
    const std::string whole = command_text(answer.pieces[0]);
    entry.command = masked_ ? masked_command(whole) : whole;
    entry.labelled = nullptr;
  }
}

void Commands::update(std::span<const LabelPtr> processes, int64_t patience_ns) {
  ++frame_;
  accept(reads_.take_late());
  std::vector<MemoryAsk> asks;
  for (const LabelPtr& process : processes) {
    if (process->pid == 0) continue;
    Entry& entry = entries_[process->key];
    if (std::exchange(entry.frame, frame_) == frame_) continue;
    const std::optional<uint64_t> program = live_program(process->key);
    if (!program) continue;
    if (*program != entry.program) entry = {.program = *program, .frame = frame_};
    if (entry.settled || asks.size() == kMostReadsPerFrame || !reads_.may_ask(process->pid)) continue;
    asks.push_back({process->pid, process->pid, {}});
    asked_[process->pid] = {process->key, *program};
  }
  accept(reads_.ask(std::move(asks), patience_ns));

  // A process is remembered for as long as the task table has it, since its last label comes after its exit.
  if (monotonic_ns() < next_sweep_ns_) return;
  next_sweep_ns_ = monotonic_ns() + 5 * kSecond;
  std::erase_if(entries_, [&](const auto& entry) {
    return entry.second.frame != frame_ && !table_.process(entry.first);
  });
  std::erase_if(asked_, [&](const auto& asked) { return !entries_.contains(asked.second.key); });
}

LabelPtr Commands::with_command(const LabelPtr& process) {
  const auto found = entries_.find(process->key);
  if (found == entries_.end() || !found->second.command || process->field<std::string>("command") != nullptr)
    return process;
  Entry& entry = found->second;
  if (!entry.labelled || entry.plain != process) {
    auto label = std::make_shared<Label>(*process);
    label->fields.push_back({"command", *entry.command});
    entry.plain = process;
    entry.labelled = std::move(label);
  }
  return entry.labelled;
}

}  // namespace kerntop
