#include "collectors/waits/sleeper.hpp"

#include <sys/stat.h>

#include "base/bytes.hpp"
#include "collectors/kernel/system_calls.hpp"
#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {

KernelObject pipe_of(const KernelObject& file) {
  const KernelObject inode = file.follow("file.f_inode");
  return S_ISFIFO(inode.number("inode.i_mode")) ? inode.follow("inode.i_pipe") : file.memory().at(0);
}

KernelObject open_file(const KernelObject& task, uint64_t descriptor) {
  const KernelObject table = task.follow("task_struct.files").follow("files_struct.fdt");
  return descriptor < table.number("fdtable.max_fds") ? table.follow("fdtable.fd").pointer(descriptor)
                                                      : task.memory().at(0);
}

bool Sleeper::calls(std::initializer_list<int> syscalls) const {
  return std::find(syscalls.begin(), syscalls.end(), record.syscall) != syscalls.end();
}

sleep_class Sleeper::sleep() const {
  return is(THREAD_BLOCKED) || record.lock != 0 ? SLEEP_BLOCKED : sleep_in_call(record.syscall);
}

KernelObject Sleeper::file_argument(size_t index) const {
  return record.syscall >= 0 ? open_file(task(), record.arguments[index]) : memory.at(0);
}

const std::vector<std::string>& Sleeper::functions() {
  if (!functions_) functions_ = labels.functions(record.stack);
  return *functions_;
}

bool Sleeper::is_in(std::initializer_list<std::string_view> prefixes) {
  for (const std::string& function : functions()) {
    if (std::any_of(prefixes.begin(), prefixes.end(),
                    [&](auto prefix) { return function.starts_with(prefix); }))
      return true;
  }
  return false;
}

const std::vector<uint64_t>& Sleeper::stack_words() {
  if (stack_words_) return *stack_words_;
  stack_words_.emplace();
  const KernelObject saved = task().member("task_struct.thread");
  stack_pointer_ = memory.has("thread_struct.sp")
                       ? saved.number("thread_struct.sp")
                       : saved.member("thread_struct.cpu_context").number("cpu_context.sp");
  if (!is(THREAD_ASLEEP) || stack_pointer_ >= record.stack_end) return *stack_words_;
  const std::string bytes =
      memory.at(stack_pointer_).bytes(std::min<uint64_t>(record.stack_end - stack_pointer_, PEEK_BYTES));
  for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += sizeof(uint64_t))
    stack_words_->push_back(load<uint64_t>(&bytes[at]));
  return *stack_words_;
}

std::vector<KernelObject> Sleeper::pointers_on_stack() {
  std::vector<KernelObject> objects;
  FlatMap<bool> seen;
  for (const uint64_t word : stack_words()) {
    if (word % sizeof word == 0 && memory.is_ordinary(word, record.task) && seen.insert(word).second)
      objects.push_back(memory.at(word));
  }
  return objects;
}

std::vector<KernelObject> Sleeper::inodes_on_stack() {
  std::vector<KernelObject> inodes = pointers_on_stack();
  std::erase_if(inodes, [&](const KernelObject& inode) {
    const KernelObject mapping = inode.follow("inode.i_mapping");
    return !memory.is_ordinary(mapping.address(), record.task) ||
           mapping.follow("address_space.host") != inode;
  });
  return inodes;
}

std::vector<KernelObject> Sleeper::mentions_of_task() {
  std::vector<KernelObject> places;
  const std::vector<uint64_t>& words = stack_words();
  for (size_t index = 0; index < words.size(); ++index) {
    if (words[index] == record.task) places.push_back(memory.at(stack_pointer_ + index * sizeof(uint64_t)));
  }
  return places;
}

KernelObject Sleeper::queue_entry() {
  constexpr uint64_t kAllFlags = 0xff;
  if (queue_entry_) return *queue_entry_;
  queue_entry_ = memory.at(0);
  for (const KernelObject& place : mentions_of_task()) {
    const KernelObject entry = place.container("wait_queue_entry.private");
    if (entry.number("wait_queue_entry.flags") > kAllFlags ||
        !labels.is_function(entry.number("wait_queue_entry.func")))
      continue;
    // An entry that an earlier call left behind is on no list.
    const KernelMemory::Ring* ring = memory.ring(entry.member("wait_queue_entry.entry").address());
    if (ring == nullptr || ring->nodes.size() < 2) continue;
    queue_entry_ = entry;
    break;
  }
  return *queue_entry_;
}

bool Sleeper::is_queued_on(const KernelObject& wait_queue_head) {
  const KernelMemory::Ring* waiters = memory.ring(wait_queue_head.member("wait_queue_head.head").address());
  return waiters != nullptr && std::ranges::any_of(mentions_of_task(), [&](const KernelObject& place) {
           const KernelObject entry = place.container("wait_queue_entry.private");
           return memory.known_ring(entry.member("wait_queue_entry.entry").address()) == waiters;
         });
}

std::vector<KernelObject> Sleeper::queue_heads() {
  constexpr size_t kMostTried = 16;
  std::vector<KernelObject> heads;
  KernelMemory::Ring* own = memory.known_ring(queue_entry().member("wait_queue_entry.entry").address());
  if (own == nullptr) return heads;
  const auto task_offset = static_cast<int64_t>(queue_entry().member("wait_queue_entry.private").address() -
                                                queue_entry().member("wait_queue_entry.entry").address());
  for (const uint64_t node : non_waiters(*own, task_offset)) {
    if (heads.size() < kMostTried) heads.push_back(memory.at(node).container("wait_queue_head.head"));
  }
  return heads;
}

const std::vector<uint64_t>& Sleeper::non_waiters(KernelMemory::Ring& ring, int64_t task_offset) {
  if (ring.non_waiters) return *ring.non_waiters;
  std::vector<uint64_t> tasks = ring.nodes;
  for (uint64_t& task : tasks) task += static_cast<uint64_t>(task_offset);
  memory.source().gather(tasks);
  for (uint64_t& task : tasks) task = memory.is_ordinary(task, record.task) ? task : 0;
  const std::vector<uint64_t> stacks = memory.numbers(tasks, "task_struct.stack");
  const uint64_t stack_bytes = record.stack_end - task().number("task_struct.stack");
  ring.non_waiters.emplace();
  for (size_t index = 0; index < stacks.size(); ++index) {
    if (ring.nodes[index] - stacks[index] >= stack_bytes) ring.non_waiters->push_back(ring.nodes[index]);
  }
  return *ring.non_waiters;
}

}  // namespace kerntop
