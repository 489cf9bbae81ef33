#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "collectors/tasks/containers.hpp"

namespace kerntop {

// A user or a container whose name is wanted.
struct HostQuery {
  uint64_t key = 0;
  std::optional<uint32_t> uid;
  ContainerClue container;
  std::string cgroup;    // that the clue is from
  std::string answer;    // empty if none was found
  bool settled = false;  // no better answer is to be expected
};

// Answers from /etc/passwd and from the files that Kubernetes, Docker and Podman keep under `root`. It asks
// no daemon, since that may be what hangs. It can block.
void look_up_names(std::vector<HostQuery>& requests, const std::string& root = {});
std::optional<int64_t> uid_in_passwd_line(std::string_view line);
// Whether look_up_names() gives some uid that name.
bool is_local_user(const std::string& name);

// Runs one look-up at a time on a thread of its own, which is left behind if a disk hangs.
class BackgroundLookup {
 public:
  [[nodiscard]] bool idle() const { return !job_; }
  // If no thread is to be had, the requests go unanswered.
  void start(std::vector<HostQuery> requests);
  // Empty unless the look-up ends within that time.
  std::vector<HostQuery> finish(int64_t patience_ns);

 private:
  struct Job;

  std::shared_ptr<Job> job_;
};

}  // namespace kerntop
