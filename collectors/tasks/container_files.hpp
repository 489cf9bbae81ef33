#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collectors/tasks/containers.hpp"

namespace kerntop {

// Finds containers' names in the files that Kubernetes, Docker and Podman keep under `root`. It remembers
// what it has read, and can block.
class ContainerFiles {
 public:
  using NamesById = std::map<std::string, std::string>;

  explicit ContainerFiles(std::string root) : root_(std::move(root)) {}

  // These are empty if the files do not tell.
  std::string container_name(const ContainerClue& clue);
  std::string pod_name(const ContainerClue& clue);
  // Of one that a user runs without root.
  std::string rootless_name(const std::string& id, const std::string& home);

 private:
  const NamesById& pods_on(const std::string& node);
  [[nodiscard]] std::vector<std::string> docker_roots(const std::string& id) const;
  [[nodiscard]] std::vector<std::string> log_folders(const std::string& node) const;

  std::string root_;
  std::map<std::string, NamesById> pods_;  // by node; this machine is the empty one
  std::map<std::string, std::string> engine_names_;
  std::optional<NamesById> podman_names_;
};

}  // namespace kerntop
