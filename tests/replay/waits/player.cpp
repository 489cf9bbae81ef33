#include "tests/replay/waits/player.hpp"

#include <sstream>

#include "base/bytes.hpp"
#include "collectors/stacks/kernel_names.hpp"

namespace kerntop::replay {

Player::Player(const WaitCapture& capture) : capture_(capture) {
  for (const auto& [hash, member] : capture.members) members_[hash] = member;
  const LabelPtr cgroup = named_label("/");
  for (const WaitCapture::Thread& thread : capture.threads) {
    tasks_.apply({.key = thread.key,
                  .process_key = thread.process_key,
                  .global_tid = thread.tid,
                  .tid = thread.tid,
                  .pid = thread.pid,
                  .comm = thread.name.data(),
                  .process_comm = thread.process_name.data(),
                  .cgroup = cgroup});
  }
}

Waits Player::play(size_t tick, WaitFinder& finder) {
  tick_ = tick;
  const auto has_slept_on = [&](const thread_record& record) {
    const auto& before = capture_.ticks[tick - 1].records;
    const auto earlier = before.find(record.key);
    return earlier != before.end() && (record.flags & THREAD_ASLEEP) != 0 &&
           earlier->second.voluntary_switches == record.voluntary_switches;
  };
  auto batch = std::make_shared<SchedProbe::Batch>();
  batch->tick_ns = capture_.ticks[tick].time_ns;
  for (const auto& [key, record] : capture_.ticks[tick].records) {
    const std::optional<ThreadInfo> info = tasks_.by_key(key);
    if (info && (tick == 0 || !has_slept_on(record))) batch->threads.push_back({.task = info->task});
  }
  return finder.find({batch}, batch->tick_ns);
}

std::string_view Player::peek(uint64_t address, size_t size) {
  peeked_.clear();
  while (peeked_.size() < size && size <= PEEK_BYTES) {
    const uint64_t next = address + peeked_.size();
    const std::string* line = latest(&WaitCapture::Tick::lines, next - next % WaitCapture::kLineBytes);
    if (line == nullptr || line->empty()) return {};
    peeked_.append(*line, next % WaitCapture::kLineBytes, size - peeked_.size());
  }
  return peeked_;
}

void Player::gather(std::span<uint64_t> addresses) {
  for (uint64_t& word : addresses) {
    const std::string_view bytes = peek(word, sizeof word);
    word = bytes.empty() ? 0 : load<uint64_t>(bytes.data());
  }
}

lock_identity Player::identify(uint64_t /*waiter*/, uint64_t lock, uint32_t type) {
  const auto found = capture_.locks.find(lock);
  return found != capture_.locks.end() ? found->second : lock_identity{.address = lock, .type = type};
}

std::vector<thread_record> Player::threads(std::span<const Question> questions) {
  std::vector<thread_record> records;
  const auto& all = capture_.ticks[tick_].records;
  for (const Question& question : questions) {
    const auto found = all.find(question.key);
    if (found != all.end() &&
        (question.wanted == WISH_ALWAYS || (found->second.flags & THREAD_MAY_WAIT) != 0))
      records.push_back(found->second);
  }
  return records;
}

std::vector<uint64_t> Player::retrying_threads() {
  std::vector<uint64_t> keys;
  keys.reserve(capture_.ticks[tick_].refusals.size());
  for (const auto& entry : capture_.ticks[tick_].refusals) keys.push_back(entry.first);
  return keys;
}

const refusal* Player::refusal_of(uint64_t key) {
  const auto& all = capture_.ticks[tick_].refusals;
  const auto found = all.find(key);
  return found != all.end() ? &found->second : nullptr;
}

std::vector<opener_record> Player::openers(std::span<const uint64_t> wanted) {
  std::vector<opener_record> records;
  for (const uint64_t key : wanted) {
    if (const auto* found = latest(&WaitCapture::Tick::openers, key))
      records.insert(records.end(), found->begin(), found->end());
  }
  return records;
}

std::vector<std::optional<UserSpace::Words>> Player::words(std::span<const UserSpace::Place> places) {
  std::vector<std::optional<UserSpace::Words>> answers(places.size());
  for (size_t index = 0; index < places.size(); ++index) {
    if (const auto* found =
            latest(&WaitCapture::Tick::words, {places[index].thread->pid, places[index].address}))
      answers[index] = *found;
  }
  return answers;
}

std::vector<std::string> Player::variables(std::span<const UserSpace::Place> places) {
  std::vector<std::string> names(places.size());
  for (size_t index = 0; index < places.size(); ++index) {
    const auto found = capture_.variables.find({places[index].thread->pid, places[index].address});
    if (found != capture_.variables.end()) names[index] = found->second;
  }
  return names;
}

std::vector<Waits> play_all(const WaitCapture& capture) {
  Player player(capture);
  std::istringstream symbols(capture.symbols);
  KernelNames names(symbols);
  WaitFinder finder(player, player.tasks(), names);
  std::vector<Waits> found(capture.ticks.size());
  for (size_t tick = 0; tick < found.size(); ++tick) found[tick] = player.play(tick, finder);
  return found;
}

}  // namespace kerntop::replay
