#include "collectors/userspace/thread_probe.hpp"

#include <bpf/bpf.h>

#include "bpf/user_threads.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

ThreadProbe::ThreadProbe(Kernel& kernel) : tasks_(kernel.bpf_tasks()) {
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<user_threads_bpf>>(tasks_.btf());
  tasks_.launch(*bpf_);
  threads_.emplace((*bpf_)->progs.list_threads);
  sockets_.emplace((*bpf_)->progs.list_sockets);
}

ThreadProbe::~ThreadProbe() = default;

std::vector<ThreadState> ThreadProbe::list(uint64_t process_key, bool with_kernel_stacks) {
  (*bpf_)->bss->wanted_process = process_key;
  (*bpf_)->bss->with_kernel_stacks = with_kernel_stacks;
  std::vector<ThreadState> states;
  threads_->each<user_thread>([&](const user_thread& record) {
    std::optional<ThreadInfo> info = tasks_.table().by_key(record.key);
    if (!info) return;
    ThreadState& state = states.emplace_back(ThreadState{std::move(info->task), record.runs,
                                                         static_cast<int64_t>(record.run_ns), record.state,
                                                         record.on_cpu != 0});
    if (state.on_cpu) return;
    const auto saved = load<std::array<uint64_t, SAVED_WORDS>>(record.saved);
    state.registers = saved_registers(saved);
    state.call = saved_call(saved);
    state.stack = record.stack;
  });
  return states;
}

std::vector<ThreadState> ThreadProbe::threads(std::span<const LabelPtr> wanted) {
  std::unordered_set<uint64_t> keys;
  for (const LabelPtr& thread : wanted) {
    if (keys.size() < MOST_WANTED_THREADS) keys.insert(thread->key);
  }
  const std::lock_guard lock(mutex_);
  const int map = bpf_map__fd((*bpf_)->maps.wanted_threads);
  std::erase_if(wanted_,
                [&](uint64_t key) { return !keys.contains(key) && bpf_map_delete_elem(map, &key) == 0; });
  for (const uint64_t key : keys) {
    const uint8_t present = 1;
    if (!wanted_.contains(key) && bpf_map_update_elem(map, &key, &present, BPF_ANY) == 0) wanted_.insert(key);
  }
  return list(0, false);
}

std::vector<ThreadState> ThreadProbe::threads_of(uint64_t process_key, bool with_kernel_stacks) {
  tasks_.sync();
  const std::lock_guard lock(mutex_);
  return list(process_key, with_kernel_stacks);
}

std::map<int, user_socket> ThreadProbe::sockets(uint64_t process_key, std::span<const int> fds) {
  const std::lock_guard lock(mutex_);
  std::map<int, user_socket> found;
  auto& settings = *(*bpf_)->bss;
  settings.wanted_process = process_key;
  while (!fds.empty()) {
    const size_t count = std::min<size_t>(fds.size(), MOST_WANTED_SOCKETS);
    std::copy_n(fds.begin(), count, settings.wanted_fds);
    settings.wanted_fd_count = static_cast<uint32_t>(count);
    fds = fds.subspan(count);
    sockets_->each<user_socket>([&](const user_socket& socket) {
      if (socket.family != 0) found[static_cast<int>(socket.fd)] = socket;
    });
  }
  return found;
}

}  // namespace kerntop
