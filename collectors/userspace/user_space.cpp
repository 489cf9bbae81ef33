#include "collectors/userspace/user_space.hpp"

#include <algorithm>

#include "collectors/kernel/kernel.hpp"
#include "collectors/userspace/memory_reads.hpp"
#include "collectors/userspace/process/proc_files.hpp"
#include "collectors/userspace/user_stacks.hpp"

namespace kerntop {

namespace {

// A process, and an address in it.
using Address = std::pair<int32_t, uint64_t>;

// One ask for each process, with each of its addresses once.
std::map<int32_t, MemoryAsk> by_process(std::span<const UserSpace::Place> places) {
  std::map<int32_t, MemoryAsk> asks;
  std::set<Address> seen;
  for (const auto& [thread, address] : places) {
    if (thread->pid == 0 || !seen.emplace(thread->pid, address).second) continue;
    const MemoryAsk first{thread->pid, thread->tid != 0 ? thread->tid : thread->pid, {}};
    asks.try_emplace(thread->pid, first).first->second.addresses.push_back(address);
  }
  return asks;
}

}  // namespace

struct UserSpace::State {
  struct Variable {
    std::string name;
    uint64_t wanted = 0;  // the latest call that asked for it
  };

  explicit State(Kernel& of) : kernel(of) {}

  static void complain(std::string& into, int32_t pid, const std::string& why) {
    if (into.empty()) into = fmt::format("locks inside process {} are not seen: {}", pid, why);
  }

  Kernel& kernel;
  Helpers& helpers = kernel.part<Helpers>();
  std::mutex mutex;
  MemoryReads memory{helpers};
  UserStacks stacks{helpers};
  NameJobs variable_jobs{helpers};
  std::map<Address, Variable> variables;
  uint64_t variable_calls = 0;
  Health memory_health;
  // Several tabs ask about the same tick.
  Health told_health;
  int64_t told_tick_ns = 0;
  std::string stacks_caveat;
};

UserSpace::UserSpace(Kernel& kernel) : state_(std::make_unique<State>(kernel)) {}

UserSpace::~UserSpace() = default;

std::vector<std::optional<UserSpace::Words>> UserSpace::words(std::span<const Place> places,
                                                              int64_t patience_ns) {
  static_assert(sizeof(Words) == kPieceBytes);
  std::map<int32_t, MemoryAsk> unanswered = by_process(places);
  std::vector<MemoryAsk> asks;
  asks.reserve(unanswered.size());
  for (const auto& [pid, ask] : unanswered) asks.push_back(ask);

  const std::lock_guard lock(state_->mutex);
  state_->memory.take_late();
  std::map<Address, Words> found;
  for (const MemoryAnswer& answer : state_->memory.ask(std::move(asks), patience_ns)) {
    const auto ask = unanswered.extract(answer.pid);
    if (answer.error != 0 && answer.error != ENOENT && answer.error != ESRCH)
      State::complain(state_->memory_health.reason, answer.pid, unreadable_memory_text(answer.error));
    for (size_t index = 0; ask && index < answer.pieces.size(); ++index) {
      const std::string& piece = answer.pieces[index];
      if (!piece.empty())
        piece.copy(reinterpret_cast<char*>(found[{answer.pid, ask.mapped().addresses.at(index)}].data()),
                   kPieceBytes);
    }
  }
  if (!unanswered.empty()) {
    const std::string trouble = state_->helpers.trouble();
    State::complain(trouble.empty() ? state_->memory_health.note : state_->memory_health.reason,
                    unanswered.begin()->first,
                    trouble.empty() ? "its memory could not be read in time" : trouble);
  }
  std::vector<std::optional<Words>> results;
  for (const auto& [thread, address] : places) {
    const auto words = found.find({thread->pid, address});
    results.push_back(words != found.end() ? std::optional(words->second) : std::nullopt);
  }
  return results;
}

std::vector<std::string> UserSpace::variables(std::span<const Place> places, int64_t patience_ns) {
  const int64_t deadline = monotonic_ns() + patience_ns;
  State& state = *state_;
  const std::lock_guard lock(state.mutex);
  ++state.variable_calls;
  state.variable_jobs.finish(0);
  for (const auto& [pid, ask] : by_process(places)) {
    NameRequest request{pid};
    for (const uint64_t address : ask.addresses) {
      if (!state.variables.contains({pid, address}) && request.variables.size() < kMostPerJob)
        request.variables.push_back(address);
    }
    if (request.variables.empty() || !state.variable_jobs.obstacle(pid).empty()) continue;
    state.variable_jobs.ask(ask.tid, request, [&state, request](NameAnswer& answer) {
      for (size_t index = 0; index < request.variables.size(); ++index)
        state.variables[{request.pid, request.variables[index]}] = {answer.variables[index],
                                                                    state.variable_calls};
    });
  }
  state.variable_jobs.finish(deadline);

  std::vector<std::string> names;
  for (const auto& [thread, address] : places) {
    const auto known = state.variables.find({thread->pid, address});
    if (known != state.variables.end()) known->second.wanted = state.variable_calls;
    names.push_back(known != state.variables.end() ? known->second.name : "");
  }
  // Once nobody waits on it, the address may come to hold something else.
  constexpr uint64_t kKeptCalls = 4;
  std::erase_if(state.variables,
                [&](const auto& entry) { return entry.second.wanted + kKeptCalls < state.variable_calls; });
  return names;
}

std::vector<UserSpace::Frames> UserSpace::stacks(std::span<const LabelPtr> threads, int64_t patience_ns) {
  std::vector<Frames> results(threads.size());
  std::unordered_map<uint64_t, size_t> first_asked;
  for (size_t index = 0; index < threads.size(); ++index) first_asked.try_emplace(threads[index]->key, index);
  const std::lock_guard lock(state_->mutex);
  std::vector<ThreadState> states;
  try {
    if (!threads.empty()) states = state_->kernel.part<ThreadProbe>().threads(threads);
  } catch (const Failure& failure) {
    state_->stacks_caveat = fmt::format("no user stacks: {}", failure.what());
  }
  const auto position = [&](const ThreadState& state) { return first_asked[state.task.thread->key]; };
  std::erase_if(states,
                [&](const ThreadState& state) { return !first_asked.contains(state.task.thread->key); });
  std::ranges::sort(states, {}, position);
  std::vector<Frames> named = state_->stacks.name(states, patience_ns, state_->stacks_caveat);
  for (size_t index = 0; index < states.size(); ++index)
    results[position(states[index])] = std::move(named[index]);
  for (size_t index = 0; index < threads.size(); ++index) {
    if (const size_t first = first_asked[threads[index]->key]; first != index)
      results[index] = results[first];
  }
  return results;
}

Health UserSpace::memory_health(int64_t tick_ns) {
  const std::lock_guard lock(state_->mutex);
  if (tick_ns > state_->told_tick_ns) {
    state_->told_tick_ns = tick_ns;
    state_->told_health = std::exchange(state_->memory_health, {});
  }
  return state_->told_health;
}

std::string UserSpace::caveat() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->stacks_caveat, {});
}

}  // namespace kerntop
