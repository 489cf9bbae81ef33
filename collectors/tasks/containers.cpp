#include "collectors/tasks/containers.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace kerntop {
namespace {

constexpr size_t kIdDigits = 64;
constexpr size_t kShortIdDigits = 12;

// From ID, docker-ID.scope, crio-ID.scope, SLICE:cri-containerd:ID and the like.
std::string container_id_in(std::string_view part) {
  if (part.ends_with(".scope")) part.remove_suffix(6);
  const size_t start = part.find_last_not_of("0123456789abcdef") + 1;
  const bool whole = start == 0 || part[start - 1] == '-' || part[start - 1] == ':';
  return whole && part.size() - start == kIdDigits ? std::string(part.substr(start)) : "";
}

// From podUID, or from kubepods-burstable-podUID.slice, where underscores stand for its dashes.
std::string pod_uid_in(const std::string& part) {
  const size_t at = part.rfind("pod");
  if (at == std::string::npos || (at != 0 && part[at - 1] != '-')) return {};
  std::string uid = part.substr(at + 3, part.find_first_not_of("0123456789abcdef-_", at + 3) - (at + 3));
  std::replace(uid.begin(), uid.end(), '_', '-');
  return uid.size() >= 32 ? uid : "";
}

bool is_unit(const std::string& part) {
  return std::ranges::any_of(
      std::initializer_list<const char*>{".service", ".scope", ".socket", ".mount", ".swap"},
      [&](const char* suffix) { return part.ends_with(suffix); });
}

using PathParts = std::vector<std::string>;

// Leaves `part` behind the part that told of a container, if one did.
ContainerClue outermost_in(PathParts::const_iterator& part, PathParts::const_iterator end) {
  ContainerClue clue;
  for (std::string parent; part != end;) {
    const std::string& name = *part++;
    if (std::string pod = pod_uid_in(name); !pod.empty()) {
      clue.name = "pod " + pod.substr(0, 8);
      clue.pod = std::move(pod);
    }
    clue.id = container_id_in(name);
    // A container's monitor has its id, but runs outside it.
    if (!clue.id.empty() && name.find("conmon-") != std::string::npos) return {"conmon"};
    if (!clue.id.empty()) return {clue.id.substr(0, kShortIdDigits), clue.id, clue.pod};
    if (name.starts_with("lxc.monitor.")) return {"lxc.monitor"};
    if (constexpr std::string_view kPrefix = "lxc.payload."; name.starts_with(kPrefix))
      return {name.substr(kPrefix.size())};
    if (parent == "lxc" || parent == "lxc.payload") return {name};
    if (is_unit(name)) clue.name = name;
    parent = name;
  }
  return clue;
}

}  // namespace

ContainerClue ContainerClue::of(const std::string& cgroup) {
  const PathParts parts = split(cgroup, "/");
  auto part = parts.begin();
  ContainerClue outer = outermost_in(part, parts.end());
  if (outer.id.empty() || !outer.pod.empty()) return outer;
  // Under cgroup v1, a node repeats its own path inside itself.
  while (part != parts.end()) {
    ContainerClue inner = outermost_in(part, parts.end());
    inner.node = outer.id;
    if (!inner.pod.empty()) return inner;
  }
  return outer;
}

}  // namespace kerntop
