#include "collectors/userspace/user_stacks.hpp"

namespace kerntop {
namespace {

bool may_have_user_stack(const ThreadState& state) {
  return state.task.thread->tid != 0 && (state.on_cpu || state.registers.pc != 0);
}

}  // namespace

bool UserStacks::is_current(const ThreadState& state) const {
  const auto known = known_.find(state.task.thread->key);
  return known != known_.end() && !state.on_cpu && !known->second.on_cpu &&
         known->second.runs == state.runs && !(helpers_.is_ending() && known->second.frames.empty());
}

const UserFrames* UserStacks::best_frames(const ThreadState& state) const {
  const auto found = known_.find(state.task.thread->key);
  if (found == known_.end()) return nullptr;
  const Known& known = found->second;
  // A thread that has woken and is back with all its registers the same is in the same wait. For one that
  // runs, a sample that has just come is as good as any.
  const bool fits = (!state.on_cpu && known.registers == state.registers) ||
                    ((state.on_cpu || state.state == 'R') && known.answered == calls_);
  return fits ? &known.frames : nullptr;
}

void UserStacks::ask(const std::vector<const ThreadState*>& threads) {
  const Label& first = *threads.front()->task.thread;
  NameRequest request{first.pid};
  std::vector<std::pair<uint64_t, Known>> asked;
  for (const ThreadState* state : threads) {
    const bool asleep = !state->on_cpu && state->state != 'R';
    request.stacks.push_back({state->task.thread->tid, state->runs, asleep, state->registers});
    asked.emplace_back(state->task.thread->key, Known{{}, state->runs, state->on_cpu, state->registers});
  }
  jobs_.ask(first.tid, request, [this, asked = std::move(asked)](NameAnswer& answer) {
    for (size_t index = 0; index < asked.size(); ++index) {
      const auto& [key, then] = asked[index];
      Known& known = known_[key];
      // A thread that would not keep still may be where it was before.
      if (!answer.stacks[index].empty() || known.registers != then.registers || then.on_cpu)
        known.frames = std::move(answer.stacks[index]);
      known = {std::move(known.frames), then.runs, then.on_cpu, then.registers, calls_, calls_};
    }
  });
}

std::vector<UserFrames> UserStacks::name(std::span<const ThreadState> states, int64_t patience_ns,
                                         std::string& caveat) {
  const int64_t deadline = monotonic_ns() + patience_ns;
  ++calls_;
  jobs_.finish(0);
  std::vector<int32_t> pids;
  std::unordered_map<int32_t, std::vector<const ThreadState*>> missing;
  for (const ThreadState& state : states) {
    if (const auto known = known_.find(state.task.thread->key); known != known_.end())
      known->second.wanted = calls_;
    if (!may_have_user_stack(state) || is_current(state)) continue;
    std::vector<const ThreadState*>& threads = missing[state.task.thread->pid];
    if (threads.empty()) pids.push_back(state.task.thread->pid);
    if (threads.size() < kMostPerJob) threads.push_back(&state);
  }
  for (const int32_t pid : pids) {
    if (jobs_.obstacle(pid).empty()) ask(missing[pid]);
  }
  jobs_.finish(deadline);

  std::vector<UserFrames> results;
  for (const ThreadState& state : states) {
    const UserFrames* frames = best_frames(state);
    results.push_back(frames != nullptr ? *frames : UserFrames());
    if (!results.back().empty() || !may_have_user_stack(state) || !caveat.empty()) continue;
    std::string why = frames == nullptr ? jobs_.obstacle(state.task.thread->pid) : "";
    // Until then, a later frame will have it.
    if (why.empty() && helpers_.is_ending()) why = "a thread's stack could not be copied in time";
    if (!why.empty()) caveat = missing_names_text("user stacks", state.task.thread->pid, why);
  }
  constexpr uint64_t kKeptCalls = 4;
  std::erase_if(known_, [&](const auto& entry) { return entry.second.wanted + kKeptCalls < calls_; });
  return results;
}

}  // namespace kerntop
