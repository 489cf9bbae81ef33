#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/wait_kinds.hpp"

// What a runtime's reader is asked, and what it answers. Threads go by their ids in their own pid namespace,
// which is how their program knows them.
namespace kerntop {

struct AskedThread {
  int32_t pid = 0;  // in kerntop's namespace, by which its process is opened
  int32_t id = 0;
  uint64_t futex = 0;  // the address that it sleeps on, or 0
};

struct RuntimeRequest {
  uint32_t runtime = 0;              // its place in runtimes.def
  int32_t main_id = 0;               // of the first thread's process
  std::vector<AskedThread> threads;  // at least one
  std::vector<int32_t> framed;  // the threads whose frames are wanted even if they wait for none of its locks
  std::string memo;             // from the previous answer

  [[nodiscard]] std::string encode() const;
  // Throws Failure.
  static RuntimeRequest decode(std::string_view bytes);
};

// A thread that waits for one of the program's own locks. Its texts are names and ids, never the program's
// data.
struct ProgramWait {
  int32_t thread = 0;
  const WaitKind* kind = &waits::nameless;
  uint64_t object = 0;  // tells the lock from the program's others
  std::string lock;
  std::string phrase;  // what follows "waits"
  int32_t holder = 0;  // 0 where none is recorded
  std::string condition;
  bool holder_awaits_client = false;

  bool operator==(const ProgramWait&) const = default;
};

struct ProgramThread {
  int32_t id = 0;
  std::string name;                 // empty if the program has none for it
  std::vector<std::string> frames;  // innermost first
};

struct Reading {
  // What the reader has worked out about the program, and need not work out again.
  std::string memo;
  std::vector<ProgramWait> waits;
  std::vector<ProgramThread> threads;  // those that wait, hold, or were asked for
  // A lock that every thread needs in order to run at all, and the one that has it.
  uint64_t global_lock = 0;
  int32_t global_holder = 0;
  // Running totals of the time for which all the program's threads were stopped, and of the part that
  // collected garbage.
  int64_t paused_ns = 0;
  int64_t collecting_ns = 0;

  [[nodiscard]] const ProgramThread* thread(int32_t id) const;
  [[nodiscard]] std::string encode() const;
  // The reader may have been subverted, so this throws Failure at whatever is amiss.
  static Reading decode(std::string_view bytes);
};

// Memory that is being changed reads as garbage, so a wait counts only if two looks agree on it, and likewise
// its holder.
std::vector<ProgramWait> agreed(std::vector<ProgramWait> first, const std::vector<ProgramWait>& second);

}  // namespace kerntop
