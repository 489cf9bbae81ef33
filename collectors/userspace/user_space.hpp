#pragma once

#include <array>
#include <optional>
#include <span>

#include "base/units.hpp"
#include "model/label.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

class Kernel;

// What only a process's own memory and files can tell. Helper processes do the reading, so each call waits no
// longer than its patience, and not at all for a process that has hung a reader before. Ask for a whole
// frame's worth in one call. Results are in the order of the questions. No call throws Failure: what cannot
// be had is empty, and caveat() says why. Safe to use from any thread, though callers take turns.
class UserSpace {
 public:
  static constexpr int64_t kPatienceNs = 200 * kMillisecond;

  // An address in the process of `thread`, which is a label from the task table.
  struct Place {
    LabelPtr thread;
    uint64_t address = 0;
  };
  // For checks, and never to be shown or stored. Those past the end of a mapping are 0.
  using Words = std::array<uint32_t, 8>;
  // Demangled names, innermost first, or OBJECT+0xOFFSET where there is no symbol.
  using Frames = std::vector<std::string>;

  // Costs nothing until the first question.
  explicit UserSpace(Kernel& kernel);
  UserSpace(const UserSpace&) = delete;
  UserSpace& operator=(const UserSpace&) = delete;
  ~UserSpace();

  // Read during this call, never earlier.
  std::vector<std::optional<Words>> words(std::span<const Place> places, int64_t patience_ns = kPatienceNs);
  // Such as "table_lock" or "server+0x40". Empty on the heap or a stack, and until it has been looked up.
  std::vector<std::string> variables(std::span<const Place> places, int64_t patience_ns = kPatienceNs);
  // Of sleeping and running threads alike. One that has not run since it was last asked for costs next to
  // nothing. When there is too much to do, the first are served first.
  std::vector<Frames> stacks(std::span<const LabelPtr> threads, int64_t patience_ns = kPatienceNs);

  // Whether words() has failed since the tick before this one, so that locks in programs may have gone
  // unseen. The reason is for what will last, and the note for an answer that was only late.
  Health memory_health(int64_t tick_ns);
  // Why something else was missing from the answers since the last call, for a tab's note; or empty.
  std::string caveat();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace kerntop
