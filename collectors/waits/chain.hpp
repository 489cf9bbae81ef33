#pragma once

#include "model/culprit.hpp"

namespace kerntop {

// One task in a chain, and what it waits for, if anything.
struct ChainLink {
  Task task;
  bool is_process = false;  // it holds as a process, and `task` is that one's first thread
  LabelPtr stack;
  char state = 0;         // ps's letter
  std::string condition;  // such as "stopped" or "waiting for a CPU"; empty for a plain sleep
  std::string type;
  LabelPtr lock;
  std::string phrase;          // what follows "waits"
  bool is_open_ended = false;  // the next link's name completes the phrase
  bool is_on_peer = false;
  bool is_busy = false;  // at a full CPU
  std::string name;      // the thread's, or a better one that a mechanism knows
};

// From a stuck thread to the root, which is its last link unless it ends in something that is no task.
struct Chain {
  std::vector<std::shared_ptr<const ChainLink>> links;
  size_t left_out = 0;  // the links of a very long chain, before its last two
  Culprit end;          // unknown if the root is a task, or cannot be found
  std::string end_condition;
  Culprit beyond;  // the disk that a root which is a task waits for
  bool certain = false;
  bool deadlock = false;
  bool is_further_wait = false;  // of an event loop that has an older chain at this tick
  int64_t age_ns = 0;
  int64_t found_age_ns = 0;  // its age when it was first listed

  [[nodiscard]] bool ends_in_task() const { return !end.is_known() && links.size() > 1; }
};

}  // namespace kerntop
