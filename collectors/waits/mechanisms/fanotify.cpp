// An open, a read or an exec that a fanotify listener, such as a virus scanner, has yet to allow.
#include "collectors/waits/mechanism.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

// The thread's event is on one list until the listener reads it, and on another until it answers.
KernelObject pending_event(Sleeper& sleeper, const KernelObject& group) {
  KernelMemory& memory = sleeper.memory;
  const KernelObject unread = group.member("fsnotify_group.notification_list");
  const KernelObject unanswered =
      group.member("fsnotify_group.fanotify_data").member("fanotify_group_private_data.access_list");
  const std::array lists{memory.ring(unread.address()), memory.ring(unanswered.address())};
  const KernelObject task = sleeper.task();
  for (const KernelObject& event : sleeper.pointers_on_stack()) {
    const KernelMemory::Ring* list = memory.known_ring(event.member("fsnotify_event.list").address());
    if (list == nullptr || (list != lists[0] && list != lists[1])) continue;
    const KernelObject pid = event.follow("fanotify_event.pid");
    if (pid == task.follow("task_struct.thread_pid") ||
        pid == task.follow("task_struct.group_leader").follow("task_struct.thread_pid"))
      return event;
  }
  return memory.at(0);
}

}  // namespace

std::optional<Wait> fanotify_wait(Sleeper& sleeper) {
  if (!sleeper.is_in({"fanotify_get_response", "fanotify_handle_event"})) return std::nullopt;
  for (const KernelObject& head : sleeper.queue_heads()) {
    const KernelObject group =
        head.container("fanotify_group_private_data.access_waitq").container("fsnotify_group.fanotify_data");
    const KernelObject event = pending_event(sleeper, group);
    if (!event) continue;
    Wait wait = peer_wait(group, waits::fanotify, spell(event.member("fanotify_perm_event.path")));
    // Without the path, all who wait for one listener are told of together.
    wait.phrase = "for a fanotify verdict from";
    wait.is_open_ended = true;
    wait.look = [group](Lookups& lookups) { return held_by(lookups.openers({group.address(), 0})); };
    return wait;
  }
  return std::nullopt;
}

}  // namespace kerntop
