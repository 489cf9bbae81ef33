#include "collectors/userspace/user_space.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "collectors/probes/kernel.hpp"
#include "collectors/userspace/memory_reads.hpp"

namespace kerntop {

struct UserSpace::State {
  explicit State(Kernel& kernel) : helpers(kernel.part<Helpers>()), memory(helpers) {}

  std::mutex mutex;
  Helpers& helpers;
  MemoryReads memory;
  std::string caveat;
};

UserSpace::UserSpace(Kernel& kernel) : state_(std::make_unique<State>(kernel)) {}

UserSpace::~UserSpace() = default;

std::vector<std::optional<UserSpace::Words>> UserSpace::words(std::span<const Place> places,
                                                              int64_t patience_ns) {
  static_assert(sizeof(Words) == kPieceBytes);
  std::map<int32_t, MemoryAsk> by_pid;
  for (const auto& [thread, address] : places) {
    if (thread->pid == 0) continue;
    by_pid.try_emplace(thread->pid, MemoryAsk{thread->pid, thread->tid != 0 ? thread->tid : thread->pid, {}})
        .first->second.addresses.push_back(address);
  }
  std::vector<MemoryAsk> asks;
  for (auto& [pid, ask] : by_pid) {
    std::ranges::sort(ask.addresses);
    ask.addresses.erase(std::unique(ask.addresses.begin(), ask.addresses.end()), ask.addresses.end());
    asks.push_back(ask);
  }

  const std::lock_guard lock(state_->mutex);
  state_->memory.take_late();
  std::map<std::pair<int32_t, uint64_t>, Words> found;
  for (const MemoryAnswer& answer : state_->memory.ask(std::move(asks), patience_ns)) {
    const std::vector<uint64_t>& addresses = by_pid.at(answer.pid).addresses;
    for (size_t index = 0; index < answer.pieces.size(); ++index) {
      const std::string& piece = answer.pieces[index];
      if (!piece.empty())
        std::memcpy(found[{answer.pid, addresses.at(index)}].data(), piece.data(), piece.size());
    }
  }
  std::vector<std::optional<Words>> results;
  for (const auto& [thread, address] : places) {
    const auto words = found.find({thread->pid, address});
    results.push_back(words != found.end() ? std::optional(words->second) : std::nullopt);
  }
  return results;
}

std::vector<std::string> UserSpace::variables(std::span<const Place> places, int64_t /*patience_ns*/) {
  return std::vector<std::string>(places.size());
}

std::vector<UserSpace::Frames> UserSpace::stacks(std::span<const LabelPtr> threads, int64_t /*patience_ns*/) {
  return std::vector<Frames>(threads.size());
}

std::string UserSpace::caveat() { return state_->helpers.trouble(); }

}  // namespace kerntop
