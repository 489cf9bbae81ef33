// The limits on what one process, or one user, may have open or mapped.
#include <sys/syscall.h>

#include <map>

#include "collectors/resources/round.hpp"

namespace kerntop {
namespace {

// A sandbox sets a limit below this so as to be at it.
constexpr uint32_t kLeastDescriptorLimit = 8;

bool makes_inotify_instance(const Refusal& refusal) {
#ifdef SYS_inotify_init
  if (refusal.key.call == SYS_inotify_init) return true;
#endif
  return refusal.key.call == SYS_inotify_init1;
}

void say_what_they_are(Round& round, const census_process& process, Concern& concern) {
  constexpr std::array<const char*, DESCRIPTOR_KINDS> kNames{
      "files",         "directories",       "pipes",      "sockets",  "local sockets",
      "devices",       "inotify instances", "epoll sets", "eventfds", "timerfds",
      "of other kinds"};
  round.wants_open_files = true;
  const OpenFiles::OfProcess* open = round.open_files.of(process.key);
  if (open == nullptr) return;
  const auto kind = static_cast<size_t>(std::ranges::max_element(open->counts) - open->counts.begin());
  // A walk from before it filled up would mislead.
  if (open->counts.at(kind) < process.descriptors / DESCRIPTOR_KINDS) return;
  concern.set_text("most", kNames.at(kind)).set("most_count", int64_t{open->counts.at(kind)});
  if (kind == DESCRIPTOR_INTERNET_SOCKET) concern.set("peer_closed", int64_t{open->peer_closed});
  if (kind == DESCRIPTOR_FILE)
    concern.set("example", path_of_descriptor(round.pid_of(process.key), open->last_file));
}

void measure_descriptors(Round& round, const census_process& process) {
  const auto explains = [&](const Refusal& refusal) {
    return refusal.key.process == process.key && refusal.key.error == EMFILE &&
           !makes_inotify_instance(refusal);
  };
  Concern* concern =
      round.measure({resource::kDescriptors, process.key, comm_of(process.comm), process.descriptors,
                     process.descriptor_limit, explains, process.descriptors >= process.descriptor_limit});
  if (concern == nullptr) return;
  concern->involve(round.who(process.key), role::kUser, process.descriptors);
  say_what_they_are(round, process, *concern);
}

void measure_mappings(Round& round, const census_process& process, Value limit) {
  const auto explains = [&](const Refusal& refusal) {
    return refusal.key.process == process.key && refusal.key.error == ENOMEM;
  };
  if (Concern* concern = round.measure({resource::kMappings, process.key, comm_of(process.comm),
                                        process.mappings, limit, explains, process.mappings >= limit})) {
    concern->involve(round.who(process.key), role::kUser, process.mappings);
  }
}

void measure_inotify(Round& round, const census_process& member, std::string_view what, Value used,
                     Value limit) {
  const bool instances = what == resource::kInotifyInstances;
  const auto explains = [&](const Refusal& refusal) {
    const bool of_user = refusal.process.key == 0 || refusal.process.uid == member.uid;
    return of_user && (instances ? refusal.key.error == EMFILE && makes_inotify_instance(refusal)
                                 : refusal.key.error == ENOSPC && refusal.key.call == SYS_inotify_add_watch);
  };
  Concern* concern = round.measure({what, member.uid, std::to_string(member.uid), used, limit, explains});
  if (concern == nullptr) return;
  round.wants_open_files = true;
  round.involve_users(*concern, [&](const census_process& process) -> Value {
    const OpenFiles::OfProcess* open = process.uid == member.uid ? round.open_files.of(process.key) : nullptr;
    return open != nullptr ? open->counts[DESCRIPTOR_INOTIFY] : 0;
  });
}

class ProcessLimits : public Watch {
 public:
  void look(Round& round) override {
    const Value most_mappings = number_in("/proc/sys/vm/max_map_count");
    std::map<uint32_t, const census_process*> inotify_users;
    for (const census_process& process : round.census.processes) {
      if (process.descriptor_limit >= kLeastDescriptorLimit &&
          is_near(process.descriptors, process.descriptor_limit))
        measure_descriptors(round, process);
      if (is_near(process.mappings, most_mappings)) measure_mappings(round, process, most_mappings);
      if (process.inotify_instances > 0) inotify_users.try_emplace(process.uid, &process);
    }
    if (inotify_users.empty()) return;
    const Value most_instances = number_in("/proc/sys/fs/inotify/max_user_instances");
    const Value most_watches = number_in("/proc/sys/fs/inotify/max_user_watches");
    for (const auto& [uid, member] : inotify_users) {
      measure_inotify(round, *member, resource::kInotifyInstances, member->inotify_instances, most_instances);
      measure_inotify(round, *member, resource::kInotifyWatches, member->inotify_watches, most_watches);
    }
  }
};

}  // namespace

std::unique_ptr<Watch> watch_process_limits(Kernel& /*kernel*/) { return std::make_unique<ProcessLimits>(); }

}  // namespace kerntop
