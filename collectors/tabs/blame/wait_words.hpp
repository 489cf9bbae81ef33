#pragma once

#include "model/label.hpp"

namespace kerntop {

// What a kernel stack says that its thread waits for.
struct WaitWords {
  enum class Subject : uint8_t {
    unknown,
    page_read,  // which a shortage of memory may have made necessary
    swap_in,
    own_request,
    shared_write,  // one that any process may have sent, such as a journal's
    dirty_limit,
    io_cost,
    io_latency,
    memory_high,
    reclaim,
    frozen_file_system,
    elsewhere,  // a server or a daemon, whatever the local disks are doing
  };

  Subject subject = Subject::unknown;
  LabelPtr words;     // or the function that waits; null if the stack has no names
  LabelPtr function;  // that waits; likewise
};

// `frames` are functions' names, innermost first.
WaitWords words_for(const std::vector<std::string>& frames);

}  // namespace kerntop
