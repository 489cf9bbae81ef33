#include "model/filter.hpp"

#include <fnmatch.h>

#include <charconv>
#include <numeric>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

char lower(char letter) { return letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter + 32) : letter; }

bool mentions(const std::string& name, const std::string& lower_part) {
  return std::search(name.begin(), name.end(), lower_part.begin(), lower_part.end(),
                     [](char left, char right) { return lower(left) == right; }) != name.end();
}

// Judges each label once, however many facts share it.
template <typename Admits>
std::vector<char> judge(const Snapshot& snapshot, size_t dimension, Admits admits) {
  constexpr size_t kAhead = 16;
  const std::vector<LabelPtr>& table = snapshot.labels[dimension];
  std::vector<char> verdicts(table.size());
  for (size_t index = 1; index < table.size(); ++index) {
    if (index + kAhead < table.size()) __builtin_prefetch(&table[index + kAhead]->name);
    verdicts[index] = admits(*table[index]);
  }
  return verdicts;
}

}  // namespace

bool Filter::admits_comm(const std::string& name) const {
  return comm.empty() || fnmatch(comm.c_str(), name.c_str(), 0) == 0;
}

bool Filter::admits_cgroup(const std::string& path) const {
  if (cgroup.empty() || cgroup == "/") return true;
  return path.starts_with(cgroup) && (path.size() == cgroup.size() || path[cgroup.size()] == '/');
}

bool Filter::admits_container(const std::string& name) const {
  std::vector<std::string> names = split(name, "/");
  names.push_back(name);
  return container.empty() || std::any_of(names.begin(), names.end(), [&](const std::string& each) {
           return !each.empty() && fnmatch(container.c_str(), each.c_str(), 0) == 0;
         });
}

bool Filter::admits_user(const Label& label) const {
  const auto* uid = label.field<int64_t>("uid");
  return user.empty() || label.name == user || (uid != nullptr && std::to_string(*uid) == user);
}

std::vector<uint32_t> Filter::select(const Snapshot& snapshot) const {
  std::vector<uint32_t> facts(snapshot.size());
  std::iota(facts.begin(), facts.end(), 0);
  const auto narrow = [&](std::string_view id, auto admits) {
    // A tab that knows nothing of tasks is not narrowed by them.
    const auto dimension = snapshot.spec->dimension(id);
    if (!dimension) return;
    const std::vector<char> verdicts = judge(snapshot, *dimension, admits);
    std::erase_if(facts, [&](uint32_t fact) { return verdicts[snapshot.ref(fact, *dimension)] == 0; });
  };
  if (!pids.empty()) {
    narrow(kProcess,
           [&](const Label& label) { return std::find(pids.begin(), pids.end(), label.pid) != pids.end(); });
  }
  if (!comm.empty()) narrow(kComm, [&](const Label& label) { return admits_comm(label.name); });
  if (!cgroup.empty()) narrow(kCgroup, [&](const Label& label) { return admits_cgroup(label.name); });
  if (!container.empty())
    narrow(kContainer, [&](const Label& label) { return admits_container(label.name); });
  if (!user.empty()) narrow(kUser, [&](const Label& label) { return admits_user(label); });
  if (focus) {
    if (snapshot.spec->dimension(focus->dimension)) {
      narrow(focus->dimension, [&](const Label& label) { return label.key == focus->label->key; });
    } else if (focus->label->pid != 0) {
      narrow(kProcess, [&](const Label& label) { return label.pid == focus->label->pid; });
    }
  }
  if (search.empty()) return facts;

  std::string part = search;
  std::transform(part.begin(), part.end(), part.begin(), lower);
  std::vector<char> found(snapshot.size());
  size_t unmatched = facts.size();
  for (size_t dimension = 0; dimension < snapshot.labels.size() && unmatched > 0; ++dimension) {
    const auto verdicts = judge(snapshot, dimension, [&](const Label& label) {
      if (mentions(label.name, part)) return true;
      const auto* command = label.field<std::string>("command");
      return command != nullptr && mentions(*command, part);
    });
    for (const uint32_t fact : facts) {
      if (verdicts[snapshot.ref(fact, dimension)] != 0 && std::exchange(found[fact], 1) == 0) --unmatched;
    }
  }
  std::erase_if(facts, [&](uint32_t fact) { return found[fact] == 0; });
  return facts;
}

std::vector<int32_t> parse_pids(std::string_view text) {
  std::vector<int32_t> pids;
  for (const std::string& word : split(text, ", \t\r\n")) {
    int32_t pid = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), pid);
    if (error != std::errc() || end != word.data() + word.size() || pid <= 0) {
      fail<UsageError>("'{}' is not a pid; give positive numbers, such as 811,902", word);
    }
    if (std::find(pids.begin(), pids.end(), pid) == pids.end()) pids.push_back(pid);
  }
  return pids;
}

}  // namespace kerntop
