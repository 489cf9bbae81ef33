#pragma once

#include <memory>
#include <vector>

namespace kerntop {

// Hands what a probe finds at each tick to all its readers, however far behind they are. The probe's own lock
// guards it.
template <typename Batch>
class Inboxes {
 public:
  using Inbox = std::vector<std::shared_ptr<const Batch>>;

  // A reader is given every later batch, once, for as long as it holds its inbox.
  std::shared_ptr<Inbox> subscribe() {
    auto inbox = std::make_shared<Inbox>();
    inboxes_.push_back(inbox);
    return inbox;
  }

  void post(const std::shared_ptr<const Batch>& batch) {
    for (const auto& each : inboxes_) {
      if (const auto inbox = each.lock()) inbox->push_back(batch);
    }
  }

 private:
  std::vector<std::weak_ptr<Inbox>> inboxes_;
};

}  // namespace kerntop
