#pragma once

#include "collectors/waits/wait_finder.hpp"
#include "tests/replay/waits/capture.hpp"

namespace kerntop::replay {

// Answers from a capture. What is not in it cannot be read.
class Player : public WaitSource {
 public:
  explicit Player(const WaitCapture& capture);

  // Gives the tick to the finder, with the threads that have run since the one before.
  Waits play(size_t tick, WaitFinder& finder);
  TaskTable& tasks() { return tasks_; }

  const FlatMap<Member>& members() override { return members_; }
  void notice_modules() override {}
  uint64_t memory_span() override { return capture_.memory_span; }
  std::string_view peek(uint64_t address, size_t size) override;
  void gather(std::span<uint64_t> addresses) override;
  lock_identity identify(uint64_t waiter, uint64_t lock, uint32_t type) override;
  std::vector<thread_record> threads(std::span<const Question> questions) override;
  std::vector<uint64_t> retrying_threads() override;
  const refusal* refusal_of(uint64_t key) override;
  std::vector<opener_record> openers(std::span<const uint64_t> wanted) override;
  std::vector<SuspectSocket> suspect_sockets() override { return capture_.ticks[tick_].suspects; }
  std::vector<std::optional<UserSpace::Words>> words(std::span<const UserSpace::Place> places) override;
  std::vector<std::string> variables(std::span<const UserSpace::Place> places) override;

 protected:
  // As of the tick that is being played; null if it had not been read by then.
  template <typename Table>
  const typename Table::mapped_type* latest(Table WaitCapture::Tick::*table,
                                            const typename Table::key_type& key) const {
    for (size_t tick = tick_ + 1; tick-- > 0;) {
      const Table& entries = capture_.ticks[tick].*table;
      if (const auto found = entries.find(key); found != entries.end()) return &found->second;
    }
    return nullptr;
  }

 private:
  const WaitCapture& capture_;
  FlatMap<Member> members_;
  TaskTable tasks_{Filter()};
  size_t tick_ = 0;
  std::string peeked_;
};

// The waits of each of its ticks.
std::vector<Waits> play_all(const WaitCapture& capture);

}  // namespace kerntop::replay
