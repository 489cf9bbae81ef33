#pragma once

#include <string>

namespace kerntop {

// What a cgroup's path tells of the container or systemd unit that it is in.
struct ContainerClue {
  std::string name;  // as good as the path alone gives, such as a short id; empty if it is in neither
  std::string id;    // a container's 64 hex digits, under which files on the host may have its name
  std::string pod;   // a Kubernetes pod's UID
  std::string node;  // the id of the container that the pod runs in, as under kind

  // Of nested containers it takes the outermost, which is the one that the host knows, unless a pod is
  // inside.
  static ContainerClue of(const std::string& cgroup);
};

}  // namespace kerntop
