#include "collectors/kernel/kernel.hpp"

#include "collectors/loading/hook_costs.hpp"
#include "collectors/loading/privileges.hpp"
#include "collectors/tasks/bpf_tasks.hpp"
#include "collectors/tasks/proc_tasks.hpp"

namespace kerntop {

Kernel::Kernel(Capture capture, int64_t interval_ns)
    : capture_(std::move(capture)), interval_ns_(interval_ns) {
  hook_cost::own_call_ns();
}

Kernel::~Kernel() {
  while (!parts_.empty()) parts_.pop_back();
}

void* Kernel::find_or_make(std::type_index type, const std::function<std::shared_ptr<void>()>& make) {
  std::unique_lock all(slots_mutex_);
  Slot& slot = slots_[type];
  all.unlock();
  const std::lock_guard own(slot.mutex);
  try {
    if (slot.part == nullptr && slot.failure.empty()) {
      std::shared_ptr<void> made = make();
      all.lock();
      slot.part = parts_.emplace_back(std::move(made)).get();
    }
  } catch (const Failure& failure) {
    slot.failure = failure.what();
  }
  if (slot.part == nullptr) throw Failure(slot.failure);
  return slot.part;
}

size_t Kernel::usual_table_entries(int64_t cpus) {
  return std::clamp<size_t>(static_cast<size_t>(cpus) * 512, 4096, 65536);
}

BpfTasks& Kernel::bpf_tasks() {
  return get<BpfTasks>([this] {
    if (const std::string missing = missing_bpf_privileges(); !missing.empty()) throw Failure(missing);
    auto tasks = std::make_unique<BpfTasks>(capture_, cgroups_.uses_v1(), interval_ns_);
    btf_ = &tasks->btf();
    hooks().add_standing([made = tasks.get()] { return made->spent_ns(); });
    return tasks;
  });
}

TaskSource& Kernel::tasks() {
  try {
    return bpf_tasks();
  } catch (const Failure& failure) {
    return get<ProcTasks>([&] { return std::make_unique<ProcTasks>(capture_, cgroups_, failure.what()); });
  }
}

void Kernel::release_types() {
  if (const KernelBtf* btf = btf_) btf->release_types();
}

}  // namespace kerntop
