#include "collectors/tasks/cgroups.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

bool lists(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

bool in_cgroup_namespace() {
  constexpr ino_t kInitialNamespace = 0xeffffffb;
  struct stat status {};
  return stat("/proc/self/ns/cgroup", &status) == 0 && status.st_ino != kInitialNamespace;
}

}  // namespace

Cgroups::Cgroups() {
  std::string unified;
  std::string memory;
  std::string cpu;
  for (const std::string& line : split(read_file("/proc/self/mountinfo").value_or(""), "\n")) {
    const std::vector<std::string> words = split(line, " ");
    if (words.size() < 10 || words[3] != "/") continue;
    const std::string& type = words[words.size() - 3];
    if (type == "cgroup2" && unified.empty()) unified = words[4];
    if (type == "cgroup" && lists(words.back(), "memory")) memory = words[4];
    if (type == "cgroup" && lists(words.back(), "cpu")) cpu = words[4];
  }
  // On a hybrid system v2 has what v1 left over, and nobody makes groups there.
  v1_ = true;
  v1_ = !path_in(read_file("/proc/self/cgroup").value_or("")).empty();
  if (in_cgroup_namespace()) return;
  mount_ = v1_ ? memory : unified;
  cpu_mount_ = v1_ ? cpu : unified;
}

std::string Cgroups::normalize(const std::string& path) const {
  const bool mounted = !mount_.empty() && (path + "/").starts_with(mount_ + "/");
  return "/" + join(split(mounted ? path.substr(mount_.size()) : path, "/"), "/");
}

bool Cgroups::may_exist(const std::string& path) const {
  return mount_.empty() || access((mount_ + path + "/cgroup.procs").c_str(), F_OK) == 0 || errno == EACCES;
}

std::string Cgroups::path_in(const std::string& membership) const {
  for (const std::string& line : split(membership, "\n")) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (v1_ ? lists(controllers, "memory") : controllers.empty()) return line.substr(second + 1);
  }
  return {};
}

std::string Cgroups::read(const std::string& path, const std::string& file) const {
  return mount_.empty() ? "" : read_file(mount_ + path + "/" + file).value_or("");
}

std::vector<Field> Cgroups::read_details(const std::string& path) const {
  std::vector<Field> fields;
  const auto text_of = [&](const std::string& mount, const std::string& file) {
    return mount.empty() ? "" : read_file(mount + path + "/" + file).value_or("");
  };
  // "max", -1 and v1's page-aligned INT64_MAX all stand for no limit.
  const auto add_limit = [&](const char* name, const std::string& text, int64_t scale) {
    if (text.empty()) return;
    const int64_t limit = number_after(text, "").value_or(-1);
    fields.push_back(
        {name, limit < 0 || limit > INT64_MAX / 2 / scale ? FieldValue() : FieldValue(limit * scale)});
  };

  const std::string quota = text_of(cpu_mount_, v1_ ? "cpu.cfs_quota_us" : "cpu.max");
  add_limit("cpu_quota_ns", quota, 1000);
  add_limit("cpu_period_ns",
            v1_ ? text_of(cpu_mount_, "cpu.cfs_period_us") : quota.substr(quota.find(' ') + 1), 1000);
  add_limit("memory_limit_bytes", text_of(mount_, v1_ ? "memory.limit_in_bytes" : "memory.max"), 1);
  add_limit("memory_high_bytes", text_of(mount_, "memory.high"), 1);
  add_limit("memory_used_bytes", text_of(mount_, v1_ ? "memory.usage_in_bytes" : "memory.current"), 1);
  const std::string statistics = text_of(mount_, "memory.stat");
  if (const auto refaults = number_after(statistics, "workingset_refault_file ")) {
    fields.push_back(
        {"refaults", *refaults + number_after(statistics, "workingset_refault_anon ").value_or(0)});
  }
  for (const std::string resource : {"cpu", "memory", "io"}) {
    std::vector<std::string> averages;
    for (const std::string& line : split(text_of(mount_, resource + ".pressure"), "\n"))
      averages.push_back(line.substr(0, line.find(" avg60")));
    if (!averages.empty()) fields.push_back({resource + "_pressure", join(averages, ", ")});
  }
  return fields;
}

}  // namespace kerntop
