#include "collectors/waits/mechanism.hpp"

#include <poll.h>

#include "collectors/stacks/kernel_names.hpp"

namespace kerntop {
namespace {

// What tasks, files, paths and wait queues are made of.
constexpr std::string_view kCommonTypes =
    "address_space cpu_context dentry fdtable file files_struct idr inode mm_struct mount nsproxy path pid "
    "pid_namespace poll_table_entry poll_wqueues pt_regs qstr signal_struct super_block task_struct "
    "thread_struct "
    "upid "
    "vfsmount wait_queue_entry wait_queue_head xa_node xarray";

struct ListedMechanism {
  Mechanism* recognise;
  uint32_t sleeps;
  std::string_view types;
};

constexpr std::array kMechanisms{
#define WAIT_MECHANISM(function, sleeps, types) ListedMechanism{function, sleeps, types},
#include "collectors/waits/mechanisms.def"
#undef WAIT_MECHANISM
};

Wait nameless_wait(Sleeper& sleeper) {
  const LabelPtr stack = sleeper.labels.stack(sleeper.record.stack);
  const auto& frames = *stack->field<std::vector<std::string>>("frames");
  Wait wait{.object = sleeper.record.task,
            .kind = sleeper.is(THREAD_IN_IOWAIT) ? &waits::nameless_io : &waits::nameless,
            .phrase = "in " + stack->name,
            .function = stack->name,
            .in_fault = sleeper.is(THREAD_IN_FAULT)};
  // A kernel thread that sleeps in its main loop has nothing to do.
  wait.for_work = sleeper.is(THREAD_OF_KERNEL) && !sleeper.is(THREAD_IN_IOWAIT) && frames.size() > 1 &&
                  frames[1] == "kthread" && !sleeper.is_in({"kjournald", "khugepaged", "kswapd"});
  return wait;
}

}  // namespace

uint32_t sleeps_of_interest() {
  uint32_t sleeps = 0;
  for (const ListedMechanism& mechanism : kMechanisms) sleeps |= mechanism.sleeps;
  return sleeps;
}

std::string types_of_interest() {
  std::string types(kCommonTypes);
  for (const ListedMechanism& mechanism : kMechanisms) types.append(" ").append(mechanism.types);
  return types;
}

std::optional<Wait> recognise(Sleeper& sleeper) {
  const sleep_class sleep = sleeper.sleep();
  for (const ListedMechanism& mechanism : kMechanisms) {
    std::optional<Wait> wait = (mechanism.sleeps & sleep) != 0 ? mechanism.recognise(sleeper) : std::nullopt;
    if (wait && !wait->name.empty())
      wait->lock =
          with_confirmation(sleeper.labels.named_lock(wait->address, wait->type, wait->name), wait->confirm);
    if (wait || sleeper.is_idle) return wait;
  }
  return sleeper.is(THREAD_BLOCKED) ? std::optional(nameless_wait(sleeper)) : std::nullopt;
}

Wait named_wait(const KernelObject& thing, const WaitKind& kind, const std::string& name) {
  return {.object = mix(thing.address(), hash_text(kind.type)),
          .kind = &kind,
          .type = std::string(kind.type),
          .name = name,
          .address = thing.address()};
}

Wait peer_wait(const KernelObject& thing, const WaitKind& kind, const std::string& name) {
  Wait wait = named_wait(thing, kind, name);
  wait.phrase = "on " + name;
  return wait;
}

LabelPtr with_confirmation(const LabelPtr& lock, const std::string& command) {
  if (command.empty()) return lock;
  std::vector<Field> fields = lock->fields;
  fields.push_back({"confirm", command});
  return keyed_label(lock->key, lock->name, std::move(fields));
}

Holding held_by(const std::vector<opener_record>& openers) {
  Holding holding{.by_process = true};
  FlatMap<bool> processes;
  // The newest comes first: a parent that shares a descriptor has as a rule passed the work on.
  for (auto opener = openers.rbegin(); opener != openers.rend(); ++opener) {
    if (processes.insert(static_cast<uint64_t>(opener->process)).second)
      holding.tasks.push_back(opener->task);
  }
  holding.certain = holding.tasks.size() == 1;
  return holding;
}

Polled polled_file(Sleeper& sleeper) {
  Polled none{sleeper.memory.at(0)};
  if (sleeper.sleep() != SLEEP_POLL) return none;
  for (const KernelObject& place : sleeper.mentions_of_task()) {
    const KernelObject poll = place.container("poll_wqueues.polling_task");
    const KernelObject first = poll.member("poll_wqueues.inline_entries");
    const KernelObject entry = first.member("poll_table_entry.wait");
    if (entry.follow("wait_queue_entry.private") != poll) continue;
    const KernelObject node = entry.member("wait_queue_entry.entry");
    if (node.pointer().pointer(1) != node) continue;
    // A pipe and a datagram socket each have two queues.
    const uint64_t count = poll.number("poll_wqueues.inline_index");
    const KernelObject file = first.follow("poll_table_entry.filp");
    if (count != 1 &&
        (count != 2 || first.element("poll_table_entry", 1).follow("poll_table_entry.filp") != file))
      return none;
    return {file, (first.number("poll_table_entry.key") & POLLOUT) != 0};
  }
  return none;
}

}  // namespace kerntop
