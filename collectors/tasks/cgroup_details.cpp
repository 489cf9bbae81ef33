#include "collectors/tasks/cgroup_details.hpp"

#include <condition_variable>
#include <optional>
#include <utility>

#include "base/thread.hpp"

namespace kerntop {

struct CgroupDetails::Shared {
  Cgroups cgroups;
  std::mutex mutex;
  std::condition_variable changed;
  std::optional<std::vector<LabelPtr>> question;
  std::vector<LabelPtr> answer;
  uint64_t answers = 0;
  bool abandoned = false;

  explicit Shared(Cgroups hierarchy) : cgroups(std::move(hierarchy)) {}
};

CgroupDetails::CgroupDetails(const Cgroups& cgroups) : shared_(std::make_shared<Shared>(cgroups)) {
  start_thread("cgroups", [shared = shared_] { answer(shared); }).detach();
}

CgroupDetails::~CgroupDetails() {
  const std::lock_guard lock(shared_->mutex);
  shared_->abandoned = true;
  shared_->changed.notify_all();
}

void CgroupDetails::answer(const std::shared_ptr<Shared>& shared) {
  std::unique_lock lock(shared->mutex);
  for (;;) {
    shared->changed.wait(lock, [&] { return shared->abandoned || shared->question; });
    if (shared->abandoned) return;
    std::vector<LabelPtr> labels = *std::exchange(shared->question, std::nullopt);
    lock.unlock();
    try {
      for (LabelPtr& label : labels)
        label = keyed_label(label->key, label->name, shared->cgroups.read_details(label->name));
    } catch (const std::exception&) {
      // Descriptors or memory have run out, and details can be done without.
      labels.clear();
    }
    lock.lock();
    shared->answer = std::move(labels);
    ++shared->answers;
    shared->changed.notify_all();
  }
}

std::vector<LabelPtr> CgroupDetails::ask(std::vector<LabelPtr> cgroups) {
  std::unique_lock lock(shared_->mutex);
  shared_->question = std::move(cgroups);
  shared_->changed.notify_all();
  const uint64_t answers = shared_->answers;
  shared_->changed.wait_for(lock, std::chrono::milliseconds(50), [&] { return shared_->answers != answers; });
  return shared_->answer;
}

}  // namespace kerntop
