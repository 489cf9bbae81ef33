#include "collectors/tasks/container_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/patience.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

// A user's file may be anything, such as a link to a device.
std::string plain_file_text(const std::string& path) {
  constexpr off_t kLargest = 8 << 20U;
  const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct stat status {};
  if (fstat(place.get(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return {};
  std::string text(static_cast<size_t>(std::min(status.st_size, kLargest)), '\0');
  const Fd file(open(place.path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  text.resize(static_cast<size_t>(std::max<ssize_t>(read(file.get(), text.data(), text.size()), 0)));
  return text;
}

// The kubelet keeps a folder NAMESPACE_POD_UID for each pod, and a link POD_NAMESPACE_CONTAINER-ID.log for
// each of its containers.
void read_pods(const std::string& logs, ContainerFiles::NamesById& names) {
  for (const std::string& folder : list_directory(logs + "/pods")) {
    if (const auto parts = split(folder, "_"); parts.size() == 3) names[parts[2]] = parts[0] + "/" + parts[1];
  }
  for (const std::string& link : list_directory(logs + "/containers")) {
    const auto parts = split(link.substr(0, link.rfind(".log")), "_");
    const size_t dash = parts.size() == 3 ? parts[2].rfind('-') : std::string::npos;
    if (dash != std::string::npos)
      names[parts[2].substr(dash + 1)] = parts[1] + "/" + parts[0] + "/" + parts[2].substr(0, dash);
  }
}

// The string, or the first in the list, that follows the next such key in JSON. Moves past it; empty at the
// end.
std::string next_value(std::string_view& json, const std::string& key) {
  for (size_t at = json.find('"' + key + '"'); at != std::string::npos; at = json.find('"' + key + '"')) {
    json.remove_prefix(at + key.size() + 2);
    const size_t open = json.find_first_not_of(" \t\r\n:[");
    if (open == std::string::npos || json[open] != '"') continue;
    const std::string_view value = json.substr(open + 1, json.find('"', open + 1) - open - 1);
    if (!value.empty()) return std::string(value.substr(0, 255));
  }
  json = {};
  return {};
}

std::string first_value(std::string_view json, const std::string& key) { return next_value(json, key); }

std::string docker_config(const std::string& data_root, const std::string& id) {
  return plain_file_text(data_root + "/containers/" + id + "/config.v2.json");
}

std::string docker_name(const std::vector<std::string>& data_roots, const std::string& id) {
  for (const std::string& data_root : data_roots) {
    const std::string config = docker_config(data_root, id);
    // Volumes have names too, but only the container's begins with a slash.
    for (std::string_view rest = config; !rest.empty();) {
      if (const std::string name = next_value(rest, "Name"); name.starts_with('/')) return name.substr(1);
    }
  }
  return {};
}

// The `graphroot` of a storage.conf, or else the usual one.
std::string podman_root(const std::string& config_path, const std::string& usual) {
  for (const std::string& line : split(plain_file_text(config_path), "\n")) {
    if (const auto words = split(line, " \t=\"'"); words.size() >= 2 && words[0] == "graphroot")
      return words[1];
  }
  return usual;
}

ContainerFiles::NamesById read_podman(const std::string& storage) {
  ContainerFiles::NamesById names;
  for (const char* driver : {"overlay", "vfs", "btrfs", "zfs"}) {
    for (const char* file : {"containers.json", "volatile-containers.json"}) {
      const std::string list = plain_file_text(fmt::format("{}/{}-containers/{}", storage, driver, file));
      for (std::string_view rest = list; !rest.empty();) {
        const std::string id = next_value(rest, "id");
        names[id] = first_value(rest.substr(0, rest.find("\"id\"")), "names");
      }
    }
  }
  return names;
}

std::string name_under_home(const std::string& root, const std::string& home, const std::string& id) {
  const std::string config = root + home + "/.config";
  const std::string data = home + "/.local/share";
  const std::string name =
      read_podman(root + podman_root(config + "/containers/storage.conf", data + "/containers/storage"))[id];
  const std::string moved = first_value(plain_file_text(config + "/docker/daemon.json"), "data-root");
  return !name.empty() ? name : docker_name({root + (moved.empty() ? data + "/docker" : moved)}, id);
}

}  // namespace

std::vector<std::string> ContainerFiles::docker_roots(const std::string& id) const {
  std::vector<std::string> roots;
  const std::string settings = plain_file_text(root_ + "/etc/docker/daemon.json");
  for (const char* key : {"data-root", "graph"}) {
    if (const std::string moved = first_value(settings, key); !moved.empty()) roots.push_back(root_ + moved);
  }
  // However it was moved, the container's /etc/hostname is mounted from there.
  for (const char* state : {"/run/containerd", "/run/docker/containerd/daemon"}) {
    const std::string bundle = plain_file_text(
        fmt::format("{}{}/io.containerd.runtime.v2.task/moby/{}/config.json", root_, state, id));
    const size_t end = bundle.find("/containers/" + id + "/");
    const size_t start = bundle.rfind('"', end) + 1;
    if (end != std::string::npos) roots.push_back(root_ + bundle.substr(start, end - start));
  }
  roots.insert(roots.end(), {root_ + "/var/lib/docker", root_ + "/var/snap/docker/common/var-lib-docker"});
  return roots;
}

// A node that is a container has its /var in a volume, which its first process sees too.
std::vector<std::string> ContainerFiles::log_folders(const std::string& node) const {
  std::vector<std::string> folders{root_ + "/var/log"};
  if (node.empty()) return folders;
  for (const std::string& data_root : docker_roots(node)) {
    const std::string config = docker_config(data_root, node);
    if (const size_t at = config.find("\"/var\":", config.find("\"MountPoints\"")); at != std::string::npos)
      folders.push_back(
          fmt::format("{}/volumes/{}/_data/log", data_root, first_value(config.substr(at), "Name")));
    const size_t at = config.find("\"Pid\":");
    if (const auto pid = at != std::string::npos ? number_after(config.substr(at), "\"Pid\":") : std::nullopt)
      folders.push_back(fmt::format("{}/proc/{}/root/var/log", root_, *pid));
  }
  return folders;
}

const ContainerFiles::NamesById& ContainerFiles::pods_on(const std::string& node) {
  const auto [names, is_new] = pods_.try_emplace(node);
  if (!is_new) return names->second;
  for (const std::string& folder : log_folders(node)) read_pods(folder, names->second);
  return names->second;
}

std::string ContainerFiles::pod_name(const ContainerClue& clue) {
  if (clue.pod.empty()) return {};
  const NamesById& names = pods_on(clue.node);
  return names.contains(clue.pod) ? names.at(clue.pod) : "";
}

std::string ContainerFiles::container_name(const ContainerClue& clue) {
  if (clue.id.empty()) return {};
  if (const NamesById& names = pods_on(clue.node); names.contains(clue.id)) return names.at(clue.id);
  if (!clue.pod.empty()) return {};
  const auto [known, is_new] = engine_names_.try_emplace(clue.id);
  std::string& name = known->second;
  if (!is_new) return name;
  name = docker_name(docker_roots(clue.id), clue.id);
  if (!name.empty()) return name;
  if (!podman_names_)
    podman_names_ = read_podman(
        root_ + podman_root(root_ + "/etc/containers/storage.conf", "/var/lib/containers/storage"));
  return name = (*podman_names_)[clue.id];
}

// A home is often on a mount that can hang. One reader that hangs there is enough to know.
std::string ContainerFiles::rootless_name(const std::string& id, const std::string& home) {
  // Never destroyed, since a look-up may outlive main().
  static auto* const mutex = new std::mutex();
  static auto* const hung_homes = new std::set<std::string>();
  std::string& name = engine_names_[id];
  const std::lock_guard lock(*mutex);
  if (!name.empty() || home.empty() || hung_homes->contains(home)) return name;
  const std::optional<std::string> found =
      within(2 * kFilePatienceNs, [&] { return name_under_home(root_, home, id); });
  if (!found) hung_homes->insert(home);
  return name = found.value_or("");
}

}  // namespace kerntop
