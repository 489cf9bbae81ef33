#include "collectors/resources/spaces.hpp"

#include <sys/sysmacros.h>

#include <set>

#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {
namespace {

constexpr int64_t kSpaceHangsNs = 3 * kSecond;
// Each try may leave a process behind that cannot be killed.
constexpr int64_t kRetryHungSpaceNs = 1800 * kSecond;
constexpr size_t kMostSpaces = 4096;

}  // namespace

Spaces::Spaces(Kernel& kernel) : table_(kernel.bpf_tasks().table()), helpers_(kernel.part<Helpers>()) {}

void Spaces::list(const Census& census) {
  // The pause after a listing, as a multiple of its cost.
  constexpr int64_t kPause = 5000;
  const CpuTimer timer;
  std::map<uint32_t, Space> listed;
  const auto add = [&](const std::string& process, int32_t viewer) {
    for (Mount& mount : measurable_mounts(read_file("/proc/" + process + "/mountinfo").value_or(""))) {
      const uint32_t device = mount.device;
      if (listed.contains(device) || listed.size() >= kMostSpaces) continue;
      Space& space = listed[device] = spaces_[device];
      if (space.mount.path != mount.path) space = {};
      space.mount = std::move(mount);
      space.viewer = viewer;
    }
  };
  add("self", 0);
  std::set<uint64_t> namespaces{0};
  for (const census_process& process : census.processes) {
    const auto who = !namespaces.contains(process.mounts) ? someone(table_, process.key) : std::nullopt;
    if (!who || !who->watched || who->task.process->pid == 0) continue;
    namespaces.insert(process.mounts);
    add(std::to_string(who->task.process->pid), who->task.process->pid);
  }
  spaces_ = std::move(listed);
  next_listing_ns_ = census.time_ns + timer.spent_ns() * kPause;
}

void Spaces::begin(int64_t now_ns) {
  std::erase_if(hung_ns_, [&](const auto& hung) {
    return !spaces_.contains(hung.first) || now_ns - hung.second > kRetryHungSpaceNs;
  });
  std::string request;
  asked_.clear();
  for (const auto& [device, space] : spaces_) {
    if (hung_ns_.contains(device)) continue;
    asked_.push_back(device);
    ByteWriter(request).number(makedev(device >> kDeviceMinorBits, device & ((1U << kDeviceMinorBits) - 1)));
    ByteWriter(request).text(space.path());
  }
  began_ns_ = now_ns;
  answered_ = 0;
  ++measurements_;
  if (!asked_.empty())
    ticket_ = helpers_.submit(JobKind::measure_file_systems, {.request = std::move(request)});
}

void Spaces::collect(int64_t deadline_ns) {
  Helpers::Progress progress;
  do {
    progress = helpers_.collect(ticket_, deadline_ns);
    for (const std::string& record : progress.records) {
      if (record.size() != sizeof(SpaceAnswer) || answered_ == asked_.size()) continue;
      Space& space = spaces_[asked_[answered_++]];
      space.answer = load<SpaceAnswer>(record.data());
      if (space.answer.hangs) hung_ns_[space.mount.device] = monotonic_ns();
    }
  } while (!progress.ended && answered_ < asked_.size() && !progress.records.empty());

  const int64_t now_ns = monotonic_ns();
  const bool done = answered_ == asked_.size();
  const bool overdue = now_ns - began_ns_ > kSpaceHangsNs;
  if (!done && !progress.ended && !overdue) return;
  failure_ = done ? "" : helpers_.trouble();
  // Where the helper has yet to answer anything, it may be the one that is slow.
  if (!done && failure_.empty() && !progress.ended && answered_ == 0) {
    failure_ = "no answer has come";
    return;
  }
  if (!done && failure_.empty()) hung_ns_[asked_[answered_]] = now_ns;
  ticket_.reset();
}

void Spaces::refresh(const Census& census, int64_t every_ns, int64_t deadline_ns) {
  // The first few come at once, since they are what tells a rate in the first frames.
  constexpr int kEarlyMeasurements = 3;
  if (ticket_) collect(measurements_ == 1 ? deadline_ns : 0);
  if (ticket_ || (measurements_ >= kEarlyMeasurements && census.time_ns - began_ns_ < every_ns)) return;
  if (census.time_ns >= next_listing_ns_) list(census);
  begin(census.time_ns);
  if (ticket_) collect(deadline_ns);
}

std::string Spaces::trouble() const {
  if (!failure_.empty()) return "file systems cannot be measured: " + failure_;
  if (hung_ns_.empty()) return {};
  return fmt::format("the file system at {} does not say how full it is",
                     spaces_.at(hung_ns_.begin()->first).mount.path);
}

}  // namespace kerntop
