#include "collectors/userspace/memory_reads.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace kerntop {

void MemoryReads::receive(Batch& batch, int64_t deadline_ns, std::vector<MemoryAnswer>& answers) {
  const Helpers::Progress progress = helpers_.collect(batch.ticket, deadline_ns);
  for (const std::string& record : progress.records) {
    MemoryAnswer answer = decode_memory_answer(record);
    batch.unanswered.erase(answer.pid);
    if (answer.error == EAGAIN) continue;
    silent_.erase(answer.pid);
    answers.push_back(std::move(answer));
  }
  if (!progress.ended) return;
  for (const int32_t pid : std::exchange(batch.unanswered, {})) silent_[pid] = monotonic_ns() + 5 * kSecond;
}

bool MemoryReads::is_awaited(const Batch& batch) const {
  return std::ranges::any_of(batch.unanswered, [&](int32_t pid) { return !silent_.contains(pid); });
}

std::vector<MemoryAnswer> MemoryReads::take_late() {
  std::vector<MemoryAnswer> answers;
  for (Batch& batch : batches_) {
    const int64_t deadline = is_awaited(batch) ? helpers_.extend(0) : 0;
    do {
      receive(batch, deadline, answers);
    } while (is_awaited(batch) && monotonic_ns() < deadline);
  }
  batches_.remove_if([](const Batch& batch) { return batch.unanswered.empty(); });
  const int64_t long_ago = monotonic_ns() - 600 * kSecond;
  std::erase_if(silent_, [&](const auto& entry) { return entry.second < long_ago; });
  return answers;
}

bool MemoryReads::may_ask(int32_t pid) const {
  const auto silent = silent_.find(pid);
  return batches_.size() < Helpers::kMostAlive &&
         (silent == silent_.end() || silent->second <= monotonic_ns()) &&
         std::ranges::none_of(batches_, [&](const Batch& batch) { return batch.unanswered.contains(pid); });
}

std::vector<MemoryAnswer> MemoryReads::ask(std::vector<MemoryAsk> asks, int64_t patience_ns) {
  std::erase_if(asks, [&](const MemoryAsk& each) { return !may_ask(each.pid); });
  if (asks.empty()) return {};
  const int64_t deadline = helpers_.extend(monotonic_ns() + patience_ns);
  std::stable_partition(asks.begin(), asks.end(),
                        [&](const MemoryAsk& each) { return !silent_.contains(each.pid); });
  Batch& batch = batches_.emplace_back();
  batch.ticket = helpers_.submit(JobKind::read_memory, {.request = encode_memory_asks(asks)});
  for (const MemoryAsk& each : asks) batch.unanswered.insert(each.pid);
  std::vector<MemoryAnswer> answers;
  while (is_awaited(batch) && monotonic_ns() < deadline) receive(batch, deadline, answers);
  return answers;
}

}  // namespace kerntop
