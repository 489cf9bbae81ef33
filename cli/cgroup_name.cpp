#include "cli/cgroup_name.hpp"

#include <filesystem>
#include <set>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "collectors/tasks/cgroups.hpp"

namespace kerntop {
namespace {

// `matches` are the cgroups whose paths end in `path`.
std::string the_one_meant(const std::string& path, const std::set<std::string>& matches) {
  constexpr size_t kMostListed = 5;
  if (matches.empty() || matches.contains(path)) return path;
  if (matches.size() == 1) return *matches.begin();
  std::vector<std::string> listed(matches.begin(), matches.end());
  listed.resize(std::min(listed.size(), kMostListed));
  fail<UsageError>("--cgroup: {} cgroups have that name, such as {}; give the whole path", matches.size(),
                   join(listed, ", "));
}

std::string live_cgroup(const std::string& typed) {
  const Cgroups cgroups;
  std::string path = cgroups.normalize(typed);
  if (typed.starts_with('/') || cgroups.may_exist(path)) return path;
  std::set<std::string> matches;
  std::error_code gone;
  for (std::filesystem::recursive_directory_iterator entry("/sys/fs/cgroup", gone), end; entry != end;
       entry.increment(gone)) {
    const std::string& folder = entry->path().native();
    if (!folder.ends_with(path) && !folder.ends_with(path + ".service")) continue;
    if (const std::string found = cgroups.normalize(entry->path()); cgroups.may_exist(found))
      matches.insert(found);
  }
  return the_one_meant(path, matches);
}

std::string recorded_cgroup(const std::string& typed, const Frame& frame) {
  std::string path = Cgroups().normalize(typed);
  if (typed.starts_with('/')) return path;
  std::set<std::string> matches;
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto dimension = tab->spec->dimension(kCgroup);
    if (!dimension) continue;
    for (const LabelPtr& label : tab->labels[*dimension]) {
      for (const std::string& end : {path, path + ".service"}) {
        if (const size_t at = (label->name + "/").find(end + "/"); at != std::string::npos)
          matches.insert(label->name.substr(0, at + end.size()));
      }
    }
  }
  return the_one_meant(path, matches);
}

}  // namespace

std::string live_cgroups(const std::vector<std::string>& typed) {
  std::vector<std::string> paths(typed.size());
  std::ranges::transform(typed, paths.begin(), live_cgroup);
  return join(paths, ",");
}

std::string recorded_cgroups(const std::vector<std::string>& typed, const Frame& frame) {
  std::vector<std::string> paths(typed.size());
  std::ranges::transform(typed, paths.begin(),
                         [&](const std::string& each) { return recorded_cgroup(each, frame); });
  return join(paths, ",");
}

}  // namespace kerntop
