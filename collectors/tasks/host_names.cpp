#include "collectors/tasks/host_names.hpp"

#include <atomic>
#include <map>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"

namespace kerntop {
namespace {

using NamesById = std::map<std::string, std::string>;

NamesById read_users(const std::string& root) {
  NamesById names;
  for (const std::string& line : split(read_file(root + "/etc/passwd").value_or(""), "\n")) {
    const size_t password = line.find(':');
    const size_t uid = line.find(':', password + 1);
    if (uid != std::string::npos)
      names.emplace(line.substr(uid + 1, line.find(':', uid + 1) - uid - 1), line.substr(0, password));
  }
  return names;
}

// The kubelet keeps a folder NAMESPACE_POD_UID for each pod, and a link POD_NAMESPACE_CONTAINER-ID.log for
// each of its containers.
NamesById read_pods(const std::string& root) {
  NamesById names;
  for (const std::string& folder : list_directory(root + "/var/log/pods")) {
    if (const auto parts = split(folder, "_"); parts.size() == 3) names[parts[2]] = parts[0] + "/" + parts[1];
  }
  for (const std::string& link : list_directory(root + "/var/log/containers")) {
    const auto parts = split(link.substr(0, link.rfind(".log")), "_");
    const size_t dash = parts.size() == 3 ? parts[2].rfind('-') : std::string::npos;
    if (dash != std::string::npos)
      names[parts[2].substr(dash + 1)] = parts[1] + "/" + parts[0] + "/" + parts[2].substr(0, dash);
  }
  return names;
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

std::string docker_name(const std::string& root, const std::string& id) {
  const std::string config =
      read_file(root + "/var/lib/docker/containers/" + id + "/config.v2.json").value_or("");
  // Volumes have names too, but only the container's begins with a slash.
  for (std::string_view rest = config; !rest.empty();) {
    if (const std::string name = next_value(rest, "Name"); name.starts_with('/')) return name.substr(1);
  }
  return {};
}

NamesById read_podman(const std::string& root) {
  NamesById names;
  for (const char* file : {"containers.json", "volatile-containers.json"}) {
    const std::string list =
        read_file(root + "/var/lib/containers/storage/overlay-containers/" + file).value_or("");
    for (std::string_view rest = list; !rest.empty();) {
      const std::string id = next_value(rest, "id");
      std::string_view entry = rest.substr(0, rest.find("\"id\""));
      names[id] = next_value(entry, "names");
    }
  }
  return names;
}

}  // namespace

void look_up_names(std::vector<HostQuery>& requests, const std::string& root) {
  std::map<NamesById (*)(const std::string&), NamesById> sources;
  const auto find = [&](NamesById (*read)(const std::string&), const std::string& id) {
    if (!sources.contains(read)) sources[read] = read(root);
    return id.empty() ? "" : sources[read][id];
  };
  for (HostQuery& request : requests) {
    const ContainerClue& clue = request.container;
    request.answer = request.uid ? find(read_users, std::to_string(*request.uid)) : find(read_pods, clue.id);
    if (request.answer.empty() && !clue.id.empty() && clue.pod.empty()) {
      request.answer = docker_name(root, clue.id);
      if (request.answer.empty()) request.answer = find(read_podman, clue.id);
    }
    request.settled = !request.answer.empty();
    // A pod's sandbox has no log of its own, and a new container has none yet.
    if (const std::string pod = request.settled || clue.pod.empty() ? "" : find(read_pods, clue.pod);
        !pod.empty())
      request.answer = clue.id.empty() ? pod : pod + "/" + clue.name;
  }
}

struct BackgroundLookup::Job {
  std::vector<HostQuery> requests;
  std::atomic<bool> done{false};
  Wakeup finished;
};

void BackgroundLookup::start(std::vector<HostQuery> requests) {
  if (requests.empty()) return;
  try {
    const auto job = std::make_shared<Job>();
    job->requests = std::move(requests);
    start_thread("names", [job] {
      try {
        look_up_names(job->requests);
      } catch (const std::exception&) {
        // Those without an answer are asked again later.
      }
      job->done = true;
      job->finished.signal();
    }).detach();
    job_ = job;
  } catch (const Failure&) {
    // Likewise.
  }
}

std::vector<HostQuery> BackgroundLookup::finish(int64_t patience_ns) {
  if (job_ && patience_ns > 0) wait_readable({job_->finished.fd()}, patience_ns);
  if (!job_ || !job_->done) return {};
  return std::move(std::exchange(job_, nullptr)->requests);
}

}  // namespace kerntop
