#include "collectors/tasks/host_names.hpp"

#include <algorithm>
#include <atomic>
#include <map>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"
#include "collectors/tasks/container_files.hpp"

namespace kerntop {
namespace {

struct Account {
  std::string name;
  std::string home;
};

// The first for each uid.
std::map<int64_t, Account> read_accounts(const std::string& root) {
  std::map<int64_t, Account> accounts;
  for (const std::string& line : split(read_file(root + "/etc/passwd").value_or(""), "\n")) {
    const std::optional<int64_t> uid = uid_in_passwd_line(line);
    const std::string up_to_home = line.substr(0, line.rfind(':'));
    if (uid)
      accounts.emplace(*uid,
                       Account{line.substr(0, line.find(':')), up_to_home.substr(up_to_home.rfind(':') + 1)});
  }
  return accounts;
}

// systemd puts what a user runs under user-UID.slice.
std::optional<int64_t> owner_of_cgroup(const std::string& path) {
  const size_t at = path.find("/user-");
  return at != std::string::npos ? number_after(path.substr(at), "/user-") : std::nullopt;
}

}  // namespace

void look_up_names(std::vector<HostQuery>& requests, const std::string& root) {
  std::map<int64_t, Account> accounts = read_accounts(root);
  ContainerFiles files(root);
  for (HostQuery& request : requests) {
    const ContainerClue& clue = request.container;
    request.answer = request.uid ? accounts[*request.uid].name : files.container_name(clue);
    if (const auto owner = owner_of_cgroup(request.cgroup);
        owner && request.answer.empty() && clue.pod.empty())
      request.answer = files.rootless_name(clue.id, accounts[*owner].home);
    request.settled = !request.answer.empty();
    // A pod's sandbox has no log of its own, and a new container has none yet.
    if (const std::string pod = request.settled ? "" : files.pod_name(clue); !pod.empty())
      request.answer = clue.id.empty() ? pod : pod + "/" + clue.name;
    if (!request.answer.empty() || clue.node.empty()) continue;
    if (const std::string node = files.container_name({.id = clue.node}); !node.empty())
      request.answer = node + "/" + clue.name;
  }
}

std::optional<int64_t> uid_in_passwd_line(std::string_view line) {
  const size_t before_uid = line.find(':', line.find(':') + 1);
  return before_uid != std::string::npos ? number_after(line.substr(before_uid + 1), "") : std::nullopt;
}

bool is_local_user(const std::string& name) {
  return std::ranges::any_of(read_accounts({}), [&](const auto& each) { return each.second.name == name; });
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
