#pragma once

#include "findings/inquiry.hpp"
#include "model/wait_kinds.hpp"

namespace kerntop {

// The threads of one process that wait in the same way behind one root, as `stuck` has them. The labels are
// the oldest's.
struct Hang {
  LabelPtr process;
  LabelPtr thread;
  LabelPtr owner;
  LabelPtr lock;
  LabelPtr type;
  Value age_ns = 0;
  Value lost_ns = 0;
  std::vector<int32_t> tids;
  Value goroutines = 0;  // where it is they that wait, and no threads

  // What follows "waits" for each member of the chain. There is at least one.
  [[nodiscard]] const std::vector<std::string>& steps() const { return thread->texts("chain_waits"); }
  // That of its own wait. A kernel lock's type is in no line of the table.
  [[nodiscard]] const WaitKind& kind() const;
  // Whether the root cannot go on: it is stopped, frozen or in a deadlock.
  [[nodiscard]] bool root_is_halted() const;
};

// Oldest first. With `by_stack`, threads with different stacks stay apart. Nothing for a recording from
// before chains were put into words.
std::vector<Hang> hangs_in(const Inquiry& inquiry, bool by_stack = false);
// Such as "backup 4410"; empty past the chain's last task.
std::string member_name(const Hang& hang, size_t index);
// What follows "waits" for one member, with the next one's name if the words need it.
std::string whole_step(const Hang& hang, size_t index);
// The chain in one sentence. `subject` stands for its victims, and ends with "has" or "have".
std::string tell_chain(const Inquiry& inquiry, const Hang& hang, const std::string& subject);
// Such as "postgres 811 (shop/db-0, 3 threads) has".
std::string subject_of(const Inquiry& inquiry, const Hang& hang);
// A command that lists the threads of those processes with what they wait in.
std::string list_threads_command(const std::string& pids);

// The same for all who wait behind one root for one thing. It is the id of their finding, once that has
// lasted.
uint64_t queue_key(const Hang& hang);
// The id of a finding about time lost to a culprit, whichever rule makes it.
uint64_t stall_id(Cause cause, const Party& culprit);

// Which victims' waits the findings about chains have told of already.
class ToldHangs {
 public:
  explicit ToldHangs(const std::vector<Finding>& found);
  // A culprit that is unknown stands for any.
  [[nodiscard]] bool covers(int32_t victim, Cause cause, const Party& culprit) const;

 private:
  FlatMap<bool> told_;
};

}  // namespace kerntop
