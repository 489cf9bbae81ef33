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

// The kernel keeps this much of a task's name.
constexpr size_t kCommBytes = 15;

// The list's globs, and the list itself, since a name may have a comma too.
std::vector<std::string> globs_in(const std::string& list) {
  std::vector<std::string> globs{""};
  bool in_brackets = false;
  for (const char letter : list) {
    in_brackets = letter == '[' || (in_brackets && letter != ']');
    if (letter == ',' && !in_brackets && !globs.back().ends_with('\\')) {
      globs.emplace_back();
    } else {
      globs.back() += letter;
    }
  }
  if (globs.size() > 1) globs.push_back(list);
  std::erase(globs, "");
  return globs;
}

bool matches(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

bool matches_comm(const std::string& glob, const std::string& name) {
  const bool both_long = name.size() == kCommBytes && glob.find_first_of("*[\\") >= kCommBytes;
  return matches(both_long ? glob.substr(0, kCommBytes) : glob, name);
}

// What people call a container or a unit: shop/db-0/mysql is also db-0 and shop/db-0, and
// postgresql@15-main.service is also postgresql@15-main and postgresql.
std::vector<std::string> names_for(const std::string& container) {
  std::vector<std::string> names;
  const std::vector<std::string> parts = split(container, "/");
  for (auto first = parts.begin(); first != parts.end(); ++first) {
    for (auto last = first; last != parts.end(); ++last) names.push_back(join({first, last + 1}, "/"));
  }
  for (const std::string_view suffix : {".service", ".scope", ".socket", ".mount", ".swap"}) {
    if (!container.ends_with(suffix)) continue;
    const std::string stem = container.substr(0, container.size() - suffix.size());
    names.insert(names.end(), {stem, stem.substr(0, stem.find('@'))});
  }
  return names;
}

// Whether the cgroup is that of a container whose id begins so. Kubernetes prints one as RUNTIME://ID.
bool has_container_id(const std::string& cgroup, std::string_view typed) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  constexpr size_t kIdDigits = 64;
  // Fewer would match by chance, as the name "db" would.
  constexpr size_t kFewestDigits = 4;
  if (const size_t scheme = typed.find("://"); scheme != std::string::npos) typed.remove_prefix(scheme + 3);
  if (typed.size() < kFewestDigits) return false;
  for (size_t at = 0; (at = cgroup.find(typed, at)) != std::string::npos; ++at) {
    const std::string_view before(cgroup.data(), at);
    const size_t digits = std::min(cgroup.find_first_not_of(kDigits, at), cgroup.size()) - at;
    if (digits == kIdDigits && !before.ends_with("conmon-")) return true;
  }
  return false;
}

template <typename Sequence>
void keep_common_start(Sequence& common, const Sequence& other) {
  common.erase(std::ranges::mismatch(common, other).in1, common.end());
}

// A container is known by its name or by its cgroup.
void narrow_to_container(const Filter& filter, const Snapshot& snapshot, std::vector<uint32_t>& facts) {
  const auto names = snapshot.spec->dimension(kContainer);
  const auto paths = snapshot.spec->dimension(kCgroup);
  if (!names) return;
  const std::vector<char> by_name =
      judge(snapshot, *names, [&](const Label& label) { return filter.admits_container(label.name); });
  std::vector<char> by_id;
  if (paths)
    by_id =
        judge(snapshot, *paths, [&](const Label& label) { return filter.admits_container({}, label.name); });
  std::erase_if(facts, [&](uint32_t fact) {
    return by_name[snapshot.ref(fact, *names)] == 0 && (!paths || by_id[snapshot.ref(fact, *paths)] == 0);
  });
}

}  // namespace

bool Filter::admits_comm(const std::string& name) const {
  return comm.empty() || std::ranges::any_of(globs_in(comm), [&](const std::string& glob) {
           return matches_comm(glob, name);
         });
}

std::string Filter::common_comm_prefix() const {
  std::string common = comm.substr(0, std::min(comm.find_first_of("*?[\\"), kCommBytes));
  for (const std::string& glob : globs_in(comm)) keep_common_start(common, glob);
  return common;
}

std::vector<std::string> Filter::cgroups() const {
  std::vector<std::string> paths;
  for (size_t at = 0; at < cgroup.size(); at += paths.back().size() + 1)
    paths.push_back(cgroup.substr(at, cgroup.find(",/", at) - at));
  return paths;
}

std::vector<std::string> Filter::common_cgroup_components() const {
  std::vector<std::string> common = split(cgroup.substr(0, cgroup.find(",/")), "/");
  for (const std::string& root : cgroups()) keep_common_start(common, split(root, "/"));
  return common;
}

bool Filter::admits_cgroup(const std::string& path) const {
  return cgroup.empty() || std::ranges::any_of(cgroups(), [&](const std::string& root) {
           return root == "/" ||
                  (path.starts_with(root) && (path.size() == root.size() || path[root.size()] == '/'));
         });
}

bool Filter::admits_container(const std::string& name, const std::string& cgroup_path) const {
  if (container.empty()) return true;
  const std::vector<std::string> names = names_for(name);
  return std::ranges::any_of(globs_in(container), [&](const std::string& glob) {
    // A unit's name may have backslashes, which a glob takes for escapes.
    return has_container_id(cgroup_path, glob) || std::ranges::any_of(names, [&](const std::string& each) {
             return each == glob || matches(glob, each);
           });
  });
}

bool Filter::admits_user(const Label& label) const {
  const auto* uid = label.field<int64_t>("uid");
  return user.empty() || std::ranges::any_of(split(user, ","), [&](const std::string& each) {
           return label.name == each || (uid != nullptr && std::to_string(*uid) == each);
         });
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
  if (!container.empty()) narrow_to_container(*this, snapshot, facts);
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
  const std::string cut_part = part.substr(0, kCommBytes);
  std::vector<char> found(snapshot.size());
  size_t unmatched = facts.size();
  for (size_t dimension = 0; dimension < snapshot.labels.size() && unmatched > 0; ++dimension) {
    const auto verdicts = judge(snapshot, dimension, [&](const Label& label) {
      const bool may_be_cut = label.pid != 0 && label.name.size() == kCommBytes;
      if (mentions(label.name, may_be_cut ? cut_part : part)) return true;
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
