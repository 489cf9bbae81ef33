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

}  // namespace

ContainerClue ContainerClue::of(const std::string& cgroup) {
  ContainerClue clue;
  std::string parent;
  for (const std::string& part : split(cgroup, "/")) {
    if (std::string pod = pod_uid_in(part); !pod.empty()) {
      clue.name = "pod " + pod.substr(0, 8);
      clue.pod = std::move(pod);
    }
    clue.id = container_id_in(part);
    if (!clue.id.empty()) return {clue.id.substr(0, kShortIdDigits), clue.id, clue.pod};
    for (const std::string_view prefix : {"lxc.payload.", "lxc.monitor."}) {
      if (part.starts_with(prefix)) return {part.substr(prefix.size()), {}, {}};
    }
    if (parent == "lxc" || parent == "lxc.payload") return {part, {}, {}};
    if (is_unit(part)) clue.name = part;
    parent = part;
  }
  return clue;
}

}  // namespace kerntop
