#pragma once

#include <map>
#include <string>

#include "collectors/waits/wait_source.hpp"

namespace kerntop::replay {

// What the search for waits read of a machine, over a few ticks.
struct WaitCapture {
  // Memory is kept in whole lines, so that a mechanism may come to read a neighbouring member.
  static constexpr uint64_t kLineBytes = 128;
  using UserPlace = std::pair<int64_t, uint64_t>;  // a pid and an address

  struct Thread {
    uint64_t key = 0;
    uint64_t process_key = 0;
    int32_t tid = 0;
    int32_t pid = 0;
    std::array<char, 16> name{};
    std::array<char, 16> process_name{};
  };

  // Each holds only what differs from the ticks before, but for the first three tables.
  struct Tick {
    int64_t time_ns = 0;
    std::map<uint64_t, thread_record> records;
    std::map<uint64_t, refusal> refusals;
    std::vector<WaitSource::SuspectSocket> suspects;
    std::map<uint64_t, std::string> lines;  // empty if it could not be read
    std::map<uint64_t, std::vector<opener_record>> openers;
    std::map<UserPlace, UserSpace::Words> words;
  };

  // Who plays in a scene.
  struct Cast {
    int32_t victim = 0;
    int32_t owner = 0;
  };

  std::map<std::string, Cast> scenes;
  uint64_t memory_span = 0;
  std::map<uint64_t, Member> members;
  std::string symbols;  // as in /proc/kallsyms
  std::vector<Thread> threads;
  std::map<uint64_t, lock_identity> locks;
  std::map<UserPlace, std::string> variables;
  std::vector<Tick> ticks;

  // These throw Failure.
  static WaitCapture load(const std::string& path);
  void save(const std::string& path);
};

}  // namespace kerntop::replay
