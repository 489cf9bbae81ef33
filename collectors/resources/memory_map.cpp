#include "collectors/resources/memory_map.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

std::vector<MemoryShare> fit_shares(size_t part, Value bytes, std::vector<MemoryShare> shares) {
  constexpr size_t kMostHolders = 15;
  std::erase_if(shares, [&](const MemoryShare& each) { return each.part != part || each.bytes <= 0; });
  std::ranges::stable_sort(shares, std::greater(), &MemoryShare::bytes);
  shares.resize(std::min(shares.size(), kMostHolders));
  double claimed = 0;
  for (const MemoryShare& share : shares) claimed += static_cast<double>(share.bytes);
  const double scale = claimed > static_cast<double>(bytes) ? static_cast<double>(bytes) / claimed : 1;
  Value rest = bytes;
  for (MemoryShare& share : shares) {
    share.bytes = std::min(static_cast<Value>(static_cast<double>(share.bytes) * scale), rest);
    rest -= share.bytes;
  }
  std::erase_if(shares, [](const MemoryShare& each) { return each.bytes <= 0; });
  if (rest > 0 || shares.empty())
    shares.push_back({part, {}, shares.empty() ? nullptr : other_label(), rest});
  return shares;
}

MemoryMap::MemoryMap(Kernel& kernel)
    : kernel_(kernel),
      table_(kernel.bpf_tasks().table()),
      programs_(kernel.part<ResourcePrograms>()),
      walks_(kernel.part<DescriptorWalks>()),
      spaces_(kernel) {}

void MemoryMap::add_of_process(Shares& shares, size_t part, uint64_t process, Value bytes) const {
  constexpr Value kLeastBytes = 64 << 10;
  const auto who = bytes >= kLeastBytes ? someone(table_, process) : std::nullopt;
  if (who && (who->watched || kernel_.capture().watches_all()))
    shares.push_back({part, who->task, who->task.process, bytes});
}

void MemoryMap::add_processes(Shares& shares, const Census& census, const OpenFiles& open) const {
  const Value page = page_bytes();
  for (const census_process& process : census.processes) {
    add_of_process(shares, MemoryParts::kProcesses, process.key,
                   static_cast<Value>(process.heap_pages - process.swapped_pages) * page);
    add_of_process(shares, MemoryParts::kPageTables, process.key, static_cast<Value>(process.table_bytes));
    add_of_process(shares, MemoryParts::kHugePages, process.key,
                   static_cast<Value>(process.huge_pages) * page);
  }
  for (const auto& [key, process] : open.processes) {
    add_of_process(shares, MemoryParts::kSocketsAndPipes, key, process.pipe_bytes + process.socket_bytes);
    add_of_process(shares, MemoryParts::kShared, key, process.shared_bytes);
  }
}

// A file that is open counts by itself, and no longer for its opener's cgroup or for its tmpfs.
void MemoryMap::add_files(Shares& shares, const Census& census, const OpenFiles& open) const {
  std::vector<std::pair<Task, Value>> by_cgroup = cached_by_cgroup_;
  for (const descriptor_record& file : open.most_cached) {
    const auto who = (file.flags & DESCRIPTOR_IN_MEMORY) == 0 ? someone(table_, file.process) : std::nullopt;
    const std::string path =
        who && who->watched ? path_of_descriptor(who->task.process->pid, file.number) : "";
    if (!who || !path.starts_with('/')) continue;
    shares.push_back(
        {MemoryParts::kPageCache, who->task, named_label(path), static_cast<Value>(file.cached_bytes)});
    for (auto& [task, bytes] : by_cgroup) {
      if (who->task.cgroup && task.cgroup->key == who->task.cgroup->key) bytes -= shares.back().bytes;
    }
  }
  for (const auto& [task, bytes] : by_cgroup)
    shares.push_back({MemoryParts::kPageCache, task, named_label("cgroup " + task.cgroup->name), bytes});

  Value unexplained = meminfo_bytes(read_file("/proc/meminfo").value_or(""), "Shmem:");
  for (const auto& [key, process] : open.processes) unexplained -= process.shared_bytes;
  for (const auto& [device, space] : spaces_.all()) {
    if (space.mount.type != "tmpfs") continue;
    Value bytes = space.answer.bytes - space.answer.free_bytes;
    for (const OpenFiles::Group& group : open.groups) bytes -= group.device == device ? group.bytes : 0;
    shares.push_back({MemoryParts::kShared, {}, named_label("tmpfs " + space.path()), bytes});
    unexplained -= bytes;
  }
  // The rest has no file that can be found, as a database's shared buffers have not. Many may map the same.
  const auto most = std::ranges::max_element(census.processes, {}, &census_process::shared_pages);
  if (most != census.processes.end())
    add_of_process(shares, MemoryParts::kShared, most->key,
                   std::min(static_cast<Value>(most->shared_pages) * page_bytes(), unexplained));
}

void MemoryMap::read_costly_figures(const Census& census) {
  // The pause after a reading, as a multiple of its cost.
  constexpr int64_t kPause = 500;
  constexpr size_t kMostCgroups = 256;
  if (census.time_ns < next_costly_ns_) return;
  const CpuTimer timer;
  caches_ = slab_caches(read_file("/proc/slabinfo").value_or(""));
  vmalloc_ = vmalloc_owners(read_file("/proc/vmallocinfo").value_or(""));
  std::map<std::string, Task> cgroups;
  for (const census_process& process : census.processes) {
    const auto who = cgroups.size() < kMostCgroups ? someone(table_, process.key) : std::nullopt;
    if (who && who->watched && who->task.cgroup && who->task.cgroup->name != "/")
      cgroups[who->task.cgroup->name] = {.cgroup = who->task.cgroup, .container = who->task.container};
  }
  cached_by_cgroup_.clear();
  for (const auto& [path, task] : cgroups) {
    // Its figures would take in those of the cgroups below it.
    if (const auto below = cgroups.lower_bound(path + "/");
        below != cgroups.end() && below->first.starts_with(path + "/"))
      continue;
    const std::string statistics = kernel_.cgroups().read(path, "memory.stat");
    const auto bytes = [&](std::string_view key) { return number_after(statistics, key).value_or(0); };
    cached_by_cgroup_.emplace_back(task,
                                   bytes(kernel_.cgroups().uses_v1() ? "cache " : "file ") - bytes("shmem "));
  }
  next_costly_ns_ = census.time_ns + timer.spent_ns() * kPause;
}

std::vector<MemoryShare> MemoryMap::survey(int64_t deadline_ns) {
  constexpr int64_t kSpacesEveryNs = 5 * kSecond;
  const std::shared_ptr<const OpenFiles> walked = walks_.refresh(true, deadline_ns);
  const OpenFiles none;
  const Census census = programs_.take_census();
  kernel_.bpf_tasks().sync();
  spaces_.refresh(census, kSpacesEveryNs, deadline_ns);
  read_costly_figures(census);

  Shares shares;
  add_processes(shares, census, walked ? *walked : none);
  add_files(shares, census, walked ? *walked : none);
  for (const NamedBytes& cache : caches_)
    shares.push_back({MemoryParts::kSlab, {}, named_label(cache.name), cache.bytes});
  for (const NamedBytes& owner : vmalloc_)
    shares.push_back({MemoryParts::kOtherKernel, {}, named_label(owner.name), owner.bytes});
  const std::string meminfo = read_file("/proc/meminfo").value_or("");
  shares.push_back(
      {MemoryParts::kOtherKernel, {}, named_label("per-CPU data"), meminfo_bytes(meminfo, "Percpu:")});
  shares.push_back({MemoryParts::kOtherKernel, {}, named_label("zswap"), meminfo_bytes(meminfo, "Zswap:")});
  shares.push_back(
      {MemoryParts::kHugePages,
       {},
       named_label("unused"),
       number_after(meminfo, "HugePages_Free:").value_or(0) * meminfo_bytes(meminfo, "Hugepagesize:")});

  const MemoryParts parts(meminfo, read_file("/proc/net/sockstat").value_or(""), kernel_.part<QueuedBytes>());
  Shares fitted;
  for (size_t part = 0; part < MemoryParts::kParts; ++part) {
    Shares own;
    std::ranges::copy_if(shares, std::back_inserter(own),
                         [&](const MemoryShare& each) { return each.part == part; });
    std::ranges::move(fit_shares(part, parts[part], std::move(own)), std::back_inserter(fitted));
  }
  return fitted;
}

}  // namespace kerntop
