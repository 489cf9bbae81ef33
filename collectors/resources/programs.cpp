#include "collectors/resources/programs.hpp"

#include <bpf/bpf.h>
#include <sys/syscall.h>

#include "bpf/resources.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

// An entry that goes meanwhile sends the walk back to the start, so it is bounded, and may repeat some.
template <typename Key, typename Tally>
std::vector<std::pair<Key, Tally>> entries_of(const bpf_map* map) {
  std::vector<std::pair<Key, Tally>> entries;
  const int fd = bpf_map__fd(map);
  Key key{};
  for (uint32_t step = 0; step < bpf_map__max_entries(map); ++step) {
    if (bpf_map_get_next_key(fd, step == 0 ? nullptr : &key, &key) != 0) break;
    Tally tally{};
    if (bpf_map_lookup_elem(fd, &key, &tally) == 0) entries.emplace_back(key, tally);
  }
  return entries;
}

}  // namespace

ResourcePrograms::ResourcePrograms(Kernel& kernel) {
  BpfTasks& tasks = kernel.bpf_tasks();
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<resources_bpf>>(tasks.btf());
  auto& settings = *(*bpf_)->rodata;
#ifdef SYS_vfork
  std::ranges::copy(std::array{SYS_clone, SYS_clone3, SYS_execve, SYS_io_setup, SYS_fork, SYS_vfork},
                    settings.starting_calls);
#else
  std::ranges::copy(std::array{SYS_clone, SYS_clone3, SYS_execve, SYS_io_setup, -1, -1},
                    settings.starting_calls);
#endif
  std::ranges::copy(std::array{SYS_mmap, SYS_mprotect, SYS_mremap, SYS_munmap}, settings.mapping_calls);
  tasks.launch(*bpf_);
  census_.emplace((*bpf_)->progs.census);
  descriptors_.emplace((*bpf_)->progs.descriptors);
  refusal_hook_ = kernel.hooks().add(
      {"system calls", [this] { refusal_link_ = bpf_->attach_to((*bpf_)->progs.on_call_end, "sys_exit"); },
       [this] { refusal_link_.reset(); }, [this] { return bpf_->spent_ns(); }});
}

ResourcePrograms::~ResourcePrograms() = default;

std::string ResourcePrograms::gaps() const { return bpf_->gaps(); }

Census ResourcePrograms::take_census() {
  Census census;
  census_->run([&](std::string_view bytes) {
    size_t at = 0;
    while (bytes.size() - at >= sizeof(census_thread)) {
      if (load<uint32_t>(&bytes[at]) == CENSUS_RUNNING_THREAD) {
        census.running.push_back(load<census_thread>(&bytes[at]));
        at += sizeof(census_thread);
        continue;
      }
      if (bytes.size() - at < sizeof(census_process)) break;
      census.processes.push_back(load<census_process>(&bytes[at]));
      at += sizeof(census_process);
    }
    return at;
  });
  census.time_ns = monotonic_ns();
  if (const auto log_clock_ns = static_cast<int64_t>((*bpf_)->bss->log_clock_ns))
    census.log_clock_lead_ns = log_clock_ns - census.time_ns;
  census.places.reserve(census.processes.size());
  for (uint32_t place = 0; place < census.processes.size(); ++place)
    census.places[census.processes[place].key] = place;
  return census;
}

void ResourcePrograms::each_descriptor(const std::function<void(const descriptor_record&)>& visit) {
  descriptors_->each<descriptor_record>(std::cref(visit));
}

std::vector<std::pair<exit_key, exit_tally>> ResourcePrograms::exit_tallies() {
  return entries_of<exit_key, exit_tally>((*bpf_)->maps.exit_tallies);
}

void ResourcePrograms::forget(const exit_key& key) {
  bpf_map_delete_elem(bpf_map__fd((*bpf_)->maps.exit_tallies), &key);
}

std::vector<std::pair<refusal_key, uint64_t>> ResourcePrograms::take_refusals() {
  const bpf_map* map = (*bpf_)->maps.refusal_tallies;
  auto entries = entries_of<refusal_key, uint64_t>(map);
  for (const auto& entry : entries) bpf_map_delete_elem(bpf_map__fd(map), &entry.first);
  return entries;
}

}  // namespace kerntop
