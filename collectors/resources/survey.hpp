#pragma once

#include "collectors/resources/round.hpp"

namespace kerntop {

// What one round found.
struct Survey {
  std::vector<Concern> concerns;  // those that the filter admits
  std::vector<std::string> blind;
  int64_t pause_ns = 0;  // before the next round
};

// Takes the rounds. Some of what it reads can block, so it belongs on a thread that no frame waits for.
class Surveyor {
 public:
  explicit Surveyor(Kernel& kernel);

  Survey survey(int64_t deadline_ns);
  // Any thread may call it, and one must, a few times a second.
  void keep_time() { refusals_.end_look_if_due(); }

 private:
  Kernel& kernel_;
  ResourcePrograms& programs_;
  DescriptorWalks& walks_;
  RefusedCalls refusals_;
  std::vector<std::unique_ptr<Watch>> watches_;
  FlatMap<Trend> fill_trends_;
  std::optional<Census> before_;
  int64_t rounds_ = 0;
  bool wants_open_files_ = false;
};

}  // namespace kerntop
