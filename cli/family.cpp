#include "cli/family.hpp"

#include <unistd.h>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/patience.hpp"
#include "base/text.hpp"
#include "collectors/tasks/cgroups.hpp"
#include "collectors/tasks/host_names.hpp"
#include "model/filter.hpp"

namespace kerntop {
namespace {

// The members of each family, by its head.
using Families = std::map<int32_t, std::vector<int32_t>>;

template <typename Wanted>
Relatives those_that(const Relatives& processes, Wanted wanted) {
  Relatives found = processes;
  std::erase_if(found, [&](const auto& each) { return !wanted(each.second); });
  return found;
}

// Each member goes under its eldest ancestor among the members.
Families by_descent(const Relatives& members, const Relatives& processes) {
  constexpr int kMostGenerations = 256;
  Families families;
  for (const auto& [pid, member] : members) {
    int32_t head = pid;
    auto ancestor = processes.find(member.parent);
    for (int step = 0; step < kMostGenerations && ancestor != processes.end(); ++step) {
      if (members.contains(ancestor->first)) head = ancestor->first;
      ancestor = processes.find(ancestor->second.parent);
    }
    families[head].push_back(pid);
  }
  return families;
}

// Joins the families that share a container. The largest gives the head, and then the lowest pid.
Families joined_by_container(const Families& families, const Relatives& processes) {
  std::map<std::string, int32_t> heads;
  for (const auto& [head, members] : families) {
    int32_t& chosen = heads.try_emplace(processes.at(head).container, head).first->second;
    if (members.size() > families.at(chosen).size()) chosen = head;
  }
  Families joined;
  for (const auto& [head, members] : families) {
    std::vector<int32_t>& into = joined[heads.at(processes.at(head).container)];
    into.insert(into.end(), members.begin(), members.end());
  }
  return joined;
}

// Where parents are not known, namesakes are a family if they share a service or a container. A login's
// scope says nothing of that.
bool are_kin_by_container(const Relatives& namesakes) {
  return std::ranges::all_of(namesakes, [](const auto& each) {
    const Relative& process = each.second;
    return process.parent == 0 && !process.container.empty() && !process.container.ends_with(".scope");
  });
}

Families families_named(const std::string& name, const Relatives& processes) {
  const Filter filter{.comm = name, .container = name};
  const Relatives namesakes =
      those_that(processes, [&](const Relative& each) { return filter.admits_comm(each.name); });
  if (!namesakes.empty()) {
    const Families families = by_descent(namesakes, processes);
    return are_kin_by_container(namesakes) ? joined_by_container(families, processes) : families;
  }
  const Relatives residents = those_that(
      processes, [&](const Relative& each) { return filter.admits_container(each.container, each.cgroup); });
  // Descent from a process in another container makes no family.
  Families families;
  std::map<std::string, Relatives> by_container;
  for (const auto& [pid, resident] : residents) by_container[resident.container][pid] = resident;
  for (const auto& [container, members] : by_container) families.merge(by_descent(members, processes));
  return joined_by_container(families, processes);
}

std::string candidates_text(const Families& families, const Relatives& processes) {
  constexpr size_t kMostListed = 10;
  std::vector<std::string> listed;
  for (const auto& [pid, members] : families) {
    if (listed.size() == kMostListed)
      return fmt::format("{}, and {} more", join(listed, ", "), families.size() - kMostListed);
    const Relative& head = processes.at(pid);
    listed.push_back(fmt::format("{} {}{}{}", head.name, pid,
                                 members.size() > 1 ? fmt::format(" with {} more", members.size() - 1) : "",
                                 head.container.empty() ? "" : " in " + head.container));
  }
  return join(listed, ", ");
}

// The file `status` takes no lock of the process's.
Relatives running_processes(int32_t kerntop_pid) {
  Relatives processes;
  for (const std::string& entry : list_directory("/proc")) {
    const auto pid = static_cast<int32_t>(number_after(entry, "").value_or(0));
    if (pid <= 0 || pid == kerntop_pid || pid == getpid()) continue;
    const std::string status = read_file(fmt::format("/proc/{}/status", pid)).value_or("");
    const bool has_ended =
        status.find("\nState:\tZ") != std::string::npos && number_after(status, "Threads:") == 1;
    const std::string name = read_file(fmt::format("/proc/{}/comm", pid)).value_or("");
    if (name.empty() || has_ended) continue;
    processes[pid] = {name.substr(0, name.size() - 1),
                      static_cast<int32_t>(number_after(status, "PPid:").value_or(0))};
  }
  return processes;
}

void add_containers(Relatives& processes) {
  const Cgroups cgroups;
  std::vector<HostQuery> queries;
  for (auto& [pid, process] : processes) {
    process.cgroup = cgroups.path_in(read_file(fmt::format("/proc/{}/cgroup", pid)).value_or(""));
    const ContainerClue clue = ContainerClue::of(process.cgroup);
    process.container = clue.name;
    if (!clue.id.empty()) queries.push_back({static_cast<uint64_t>(pid), std::nullopt, clue, process.cgroup});
  }
  look_up_names(queries);
  for (const HostQuery& query : queries) {
    if (!query.answer.empty()) processes.at(static_cast<int32_t>(query.key)).container = query.answer;
  }
}

}  // namespace

std::vector<int32_t> family_named(const std::string& name, const Relatives& processes) {
  const Families families = families_named(name, processes);
  if (families.empty()) fail("--explain: no process, unit or container is called '{}'", name);
  if (families.size() > 1)
    fail<UsageError>("--explain: '{}' could be {}; give a pid, a unit or a container", name,
                     candidates_text(families, processes));
  const int32_t head = families.begin()->first;
  std::vector<int32_t> pids = families.begin()->second;
  std::erase(pids, head);
  pids.insert(pids.begin(), head);
  return pids;
}

std::vector<int32_t> live_family_named(const std::string& name) {
  // Time for a hundred thousand processes.
  constexpr int64_t kPatienceNs = 15 * kSecond;
  const int32_t kerntop_pid = getpid();
  const std::optional<std::string> pids = within(kPatienceNs, [&] {
    Relatives processes = running_processes(kerntop_pid);
    // Cgroups and containers' names can wait on a lock or a disk, so they are read only if need be.
    if (families_named(name, processes).size() != 1) add_containers(processes);
    std::string text;
    for (const int32_t pid : family_named(name, processes)) text += fmt::format("{} ", pid);
    return text;
  });
  if (!pids)
    fail("--explain: cgroups or containers' files do not answer, so '{}' cannot be looked up; give a pid",
         name);
  return parse_pids(*pids);
}

void add_relatives(const Frame& frame, Relatives& processes) {
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto dimension = tab->spec->dimension(kProcess);
    if (!dimension) continue;
    const auto containers = tab->spec->dimension(kContainer);
    const auto cgroups = tab->spec->dimension(kCgroup);
    for (size_t fact = 0; fact < tab->size(); ++fact) {
      const Label& label = *tab->label(fact, *dimension);
      if (label.pid == 0) continue;
      Relative& process = processes[label.pid];
      process.name = label.name;
      process.parent = static_cast<int32_t>(label.field_or_empty<int64_t>("ppid"));
      if (containers && is_named(*tab->label(fact, *containers)))
        process.container = tab->label(fact, *containers)->name;
      if (cgroups && is_named(*tab->label(fact, *cgroups))) process.cgroup = tab->label(fact, *cgroups)->name;
    }
  }
}

}  // namespace kerntop
