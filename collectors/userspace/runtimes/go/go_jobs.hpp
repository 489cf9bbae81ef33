#pragma once

#include "collectors/userspace/helper/process_jobs.hpp"
#include "collectors/userspace/runtimes/go/messages.hpp"

namespace kerntop {

// Whether the process handles signals as Go's runtime does. This touches neither its memory nor its files.
bool looks_like_go(int32_t pid);

class GoJobs : public ProcessJobs {
 public:
  explicit GoJobs(Helpers& helpers) : ProcessJobs(helpers, JobKind::goroutines) {}

  // Like send().
  void ask(int32_t pid, std::function<void(Goroutines)> done);
};

GoRequest go_request(int32_t pid);

}  // namespace kerntop
