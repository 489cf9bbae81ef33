#include "collectors/userspace/runtimes/hotspot/threads.hpp"

#include "base/flat_map.hpp"

namespace kerntop::hotspot {

ThreadList::ThreadList(std::string_view memo) {
  ByteReader in(memo);
  if (in.left() > 0) reuses_ = in.native<uint64_t>() + 1;
  while (in.left() > 0) threads_.push_back(in.native<JavaThread>());
}

void ThreadList::update(Memory& memory, const Layout& layout, const std::set<int32_t>& asked) {
  constexpr uint32_t kMostThreads = 32768;
  constexpr uint64_t kMostReuses = 7;
  const uint64_t list = memory.get(layout.thread_list);
  const std::string addresses = memory.read_all(
      memory.get(list + layout.list_threads),
      std::min(memory.get<uint32_t>(list + layout.list_length), kMostThreads) * sizeof(uint64_t));
  // A new thread may have been given the place of one that has ended.
  const auto is_asked = [&](const JavaThread& thread) { return asked.contains(thread.id); };
  const bool knows_all_asked = std::ranges::count_if(threads_, is_asked) == std::ssize(asked);
  if (reuses_ > kMostReuses || !knows_all_asked) {
    threads_.clear();
    reuses_ = 0;
  }
  FlatMap<bool> unknown;
  for (ByteReader in(addresses); in.left() > 0;) unknown[in.native<uint64_t>()] = true;
  std::erase_if(threads_,
                [&](const JavaThread& thread) { return !std::exchange(unknown[thread.address], false); });

  const auto thread_at = [&](uint64_t address) {
    return unless_torn([&] {
      const uint64_t os_thread = memory.get(address + layout.os_thread);
      return JavaThread{address, memory.get<int32_t>(os_thread + layout.os_id),
                        memory.get<int32_t>(os_thread + layout.os_state)};
    });
  };
  for (JavaThread& thread : threads_) {
    if (is_asked(thread) || thread.state == kOnMonitor) thread = thread_at(thread.address);
  }
  for (ByteReader in(addresses); in.left() > 0;) {
    if (const auto address = in.native<uint64_t>(); unknown[address]) threads_.push_back(thread_at(address));
  }
  std::erase_if(threads_, [](const JavaThread& thread) { return thread.id <= 0; });
}

std::string ThreadList::memo(const std::vector<ProgramWait>& waits) const {
  std::set<int32_t> holders;
  for (const ProgramWait& wait : waits) holders.insert(wait.holder);
  std::vector<JavaThread> threads = threads_;
  std::stable_partition(threads.begin(), threads.end(),
                        [&](const JavaThread& thread) { return holders.contains(thread.id); });
  std::string memo = to_memo(reuses_);
  for (const JavaThread& thread : threads) memo += to_memo(thread);
  return memo;
}

}  // namespace kerntop::hotspot
