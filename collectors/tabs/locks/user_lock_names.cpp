#include "collectors/tabs/locks/user_lock_names.hpp"

#include "base/bytes.hpp"

namespace kerntop {
namespace {

// Those of glibc, with and without its own symbols, and C++'s wrappers around them.
bool is_locking_function(std::string_view name) {
  constexpr std::array kPrefixes{"libc.so",
                                 "libpthread",
                                 "__lll_",
                                 "lll_",
                                 "futex_",
                                 "__futex_",
                                 "__GI_",
                                 "__gthread_",
                                 "std::mutex::",
                                 "std::shared_mutex::",
                                 "std::recursive_mutex::",
                                 "std::__shared_mutex",
                                 "std::__glibcxx_rwlock",
                                 "std::lock_guard<",
                                 "std::unique_lock<",
                                 "std::shared_lock<",
                                 "std::scoped_lock<"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return name.starts_with(prefix); }) ||
         name.find("pthread_mutex_") != std::string::npos ||
         name.find("pthread_rwlock_") != std::string::npos;
}

LabelPtr user_stack_label(UserFrames frames) {
  const auto caller = std::ranges::find_if_not(frames, is_locking_function);
  if (caller != frames.end()) frames.erase(frames.begin(), caller);
  uint64_t key = hash_text("user stack");
  for (const std::string& frame : frames) key = mix(key, hash_text(frame));
  std::string name = frames[0];
  return keyed_label(key, std::move(name), {{"frames", std::move(frames)}});
}

}  // namespace

void UserLockNames::add(const user_stack_sample& sample) {
  const auto info = table_.by_key(sample.task);
  if (!info || info->task.thread->pid == 0) return;
  Unsent& unsent = unsent_[info->task.thread->pid];
  if (unsent.keys.size() >= USER_STACKS_PER_LOOK) return;
  unsent.request.pid = info->task.thread->pid;
  unsent.tid = info->task.thread->tid;
  unsent.process_key = info->task.process->key;
  const size_t bytes = std::min<size_t>(sample.pieces, USER_STACK_PIECES) * USER_STACK_PIECE;
  unsent.request.stacks.push_back(
      {.registers = saved_registers(load<std::array<uint64_t, USER_REGISTER_WORDS>>(sample.saved)),
       .bytes = std::string(reinterpret_cast<const char*>(sample.stack), bytes)});
  unsent.keys.emplace_back(sample.id, mix(sample.task, sample.lock));
  if (variables_.find(mix(unsent.process_key, sample.lock)) == nullptr)
    unsent.request.variables.push_back(sample.lock);
}

void UserLockNames::learn(const Unsent& asked, NameAnswer& answer) {
  for (size_t index = 0; index < asked.keys.size(); ++index) {
    if (answer.stacks[index].empty()) continue;
    LabelPtr label = user_stack_label(std::move(answer.stacks[index]));
    // Most samples repeat a stack, and share its label.
    Known<LabelPtr>& same = stacks_[label->key];
    if (same.name) label = same.name;
    for (const uint64_t key : {label->key, asked.keys[index].first, asked.keys[index].second})
      stacks_[key] = {label, interval_};
  }
  for (size_t index = 0; index < asked.request.variables.size(); ++index)
    variables_[mix(asked.process_key, asked.request.variables[index])] = {answer.variables[index], interval_};
}

void UserLockNames::exchange(int64_t patience_ns) {
  jobs_.finish(0);
  for (auto& [pid, unsent] : std::exchange(unsent_, {})) {
    if (!jobs_.obstacle(pid).empty()) continue;
    const auto asked = std::make_shared<Unsent>(std::move(unsent));
    jobs_.ask(asked->tid, asked->request, [this, asked](NameAnswer& answer) { learn(*asked, answer); });
  }
  if (patience_ns > 0) jobs_.finish(monotonic_ns() + patience_ns);
}

LabelPtr UserLockNames::stack(const lock_key& key) {
  Known<LabelPtr>* known = stacks_.find(key.stack);
  if (known == nullptr) known = stacks_.find(mix(key.task, key.address));
  if (known == nullptr) return nullptr;
  known->interval = interval_;
  return known->name;
}

std::string UserLockNames::variable(const Label& process, uint64_t lock) {
  Known<std::string>* known = variables_.find(mix(process.key, lock));
  if (known == nullptr) return {};
  known->interval = interval_;
  return known->name;
}

void UserLockNames::end_interval() {
  constexpr size_t kMostNames = 4096;
  const auto is_stale = [&](const auto& known) { return known.interval + 1 < interval_; };
  if (stacks_.size() > kMostNames) stacks_.erase_if(is_stale);
  if (variables_.size() > kMostNames) variables_.erase_if(is_stale);
  ++interval_;
}

}  // namespace kerntop
