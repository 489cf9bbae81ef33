// PostgreSQL's heavyweight locks, from the shared memory of the backends that wait.
#include <set>

#include "base/handles.hpp"
#include "collectors/userspace/runtimes/exports.hpp"
#include "collectors/userspace/runtimes/postgres/locks.hpp"

namespace kerntop {
namespace postgres {
namespace {

// Backends are forked, so all have their variables at the same addresses.
struct Server {
  int64_t version = 0;
  uint64_t own_backend = 0;  // the address of MyProc
};

Server find_server(Process& process) {
  std::optional<Exports> program = object_with(process, {"postgres", "postmaster"}, "MyProc");
  if (!program) fail("it is not the PostgreSQL that it looks like");
  return {number_after(program->text_after("postgres (PostgreSQL) ", 8), "").value_or(0),
          program->find("MyProc")};
}

Reading read(const RuntimeRequest& request, const OpenProcess& open_process) {
  // Any of them may have ended since it was seen.
  std::unique_ptr<Process> first;
  for (const AskedThread& asked : request.threads) {
    if ((first = open_process(asked.pid))) break;
  }
  if (!first) return {request.memo};
  const std::optional<Server> known = from_memo<Server>(request.memo);
  const Server server = known ? *known : find_server(*first);
  const Layout* layout = layout_of(static_cast<int>(server.version));
  if (layout == nullptr) fail("PostgreSQL {} is not a version that kerntop knows", server.version);

  Memory& shared = first->memory();
  std::vector<uint64_t> backends;
  std::vector<ProgramWait> found;
  std::set<int32_t> told;
  // One waiter leads to all that wait with it, so few need to be opened.
  for (const AskedThread& asked : request.threads) {
    const std::unique_ptr<Process> process = told.contains(asked.id) ? nullptr : open_process(asked.pid);
    const uint64_t backend =
        process ? process->memory().try_get<uint64_t>(server.own_backend).value_or(0) : 0;
    if (backend == 0 || shared.try_get<int32_t>(backend + layout->pid) != asked.id) continue;
    const std::vector<ProgramWait> more = lock_waits(shared, *layout, {backend});
    if (!more.empty()) backends.push_back(backend);
    std::ranges::copy_if(more, std::back_inserter(found),
                         [&](const ProgramWait& wait) { return told.insert(wait.thread).second; });
  }
  return {to_memo(server), agreed(std::move(found), lock_waits(shared, *layout, backends))};
}

}  // namespace
}  // namespace postgres

const Runtime runtimes::postgres{
    .name = "PostgreSQL",
    .recognises =
        [](const ProgramNames& names) {
          return names.process == "postgres" || names.process == "postmaster";
        },
    .is_worth_a_look = [](const ThreadSigns& signs) { return signs.sleeps_long; },
    // An idle backend waits for its client, and a background process has none.
    .may_wait =
        [](const ThreadSigns& signs) { return signs.sleep == SLEEP_EPOLL && signs.ignores_its_socket; },
    .read = kerntop::postgres::read,
    .confirm = [](int32_t /*pid*/) -> std::string {
      return "psql -c 'select pid, state, wait_event, pg_blocking_pids(pid) from pg_stat_activity'";
    },
    .is_a_family = true};

}  // namespace kerntop
