#include "collectors/tasks/names.hpp"

#include <algorithm>
#include <array>

#include "base/bytes.hpp"
#include "base/text.hpp"
#include "bpf/tasks/files.h"
#include "bpf/tasks/tasks.h"

namespace kerntop {
namespace {

std::string path_of(const name_record& record, std::string_view components) {
  const std::vector<std::string> parts = split(components, {"\0", 1});
  const bool shmem = (record.flags & NAME_SHMEM) != 0;
  if ((record.flags & NAME_UNMOUNTED) != 0)
    return (shmem ? "[shmem] " : "[anon] ") + (parts.empty() ? "" : parts[0]);
  std::string path = (record.flags & NAME_CUT) != 0 ? "[cut]" : "";
  for (auto part = parts.rbegin(); part != parts.rend(); ++part) {
    if (*part != "/") path += "/" + *part;
  }
  return path.empty() ? "/" : path;
}

LabelPtr file_label(const name_record& record, std::string path) {
  constexpr unsigned kMinorBits = 20;
  return keyed_label(record.key, std::move(path),
                     {{"device", fmt::format("{}:{}", record.device >> kMinorBits,
                                             record.device & ((1U << kMinorBits) - 1))},
                      {"inode", std::to_string(record.inode)},
                      {"deleted", (record.flags & NAME_DELETED) != 0},
                      {"backing", std::string((record.flags & NAME_SHMEM) != 0 ? "shmem" : "file")}});
}

LabelPtr not_a_file(uint64_t key, const char* name, FieldValue backing) {
  return keyed_label(key, name,
                     {{"device", {}}, {"inode", {}}, {"deleted", false}, {"backing", std::move(backing)}});
}

}  // namespace

void Names::learn(std::string_view announcement, int64_t now_ns) {
  const auto record = load<name_record>(announcement.data());
  std::string path = path_of(record, announcement.substr(sizeof record));
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= kMostNames) forget_older_files();
  Entry& entry = entries_[record.key];
  entry.heard_ns = now_ns;
  entry.is_file = record.type == ANNOUNCE_FILE;
  if (entry.label && entry.label->name == path &&
      entry.label->flag("deleted") == ((record.flags & NAME_DELETED) != 0))
    return;
  entry.label =
      record.type == ANNOUNCE_FILE ? file_label(record, std::move(path)) : named_label(std::move(path));
}

void Names::forget_older_files() {
  // Cgroups sort last, so they go only if they are the greater half.
  std::vector<std::tuple<bool, int64_t, uint64_t>> ranked;
  entries_.for_each(
      [&](uint64_t key, const Entry& entry) { ranked.emplace_back(!entry.is_file, entry.heard_ns, key); });
  const auto middle = ranked.begin() + kMostNames / 2;
  std::nth_element(ranked.begin(), middle, ranked.end());
  for (auto each = ranked.begin(); each != middle; ++each) entries_.erase(std::get<2>(*each));
}

bool Names::lacks(uint64_t key) {
  const std::lock_guard lock(mutex_);
  return key > FILE_PIPE && entries_.find(key) == nullptr;
}

void Names::reclaim(int64_t time_ns) {
  const std::lock_guard lock(mutex_);
  entries_.erase_if([&](const Entry& entry) { return entry.heard_ns < time_ns; });
}

LabelPtr Names::cgroup(uint64_t key) {
  const std::lock_guard lock(mutex_);
  const Entry* entry = entries_.find(key);
  return entry != nullptr ? entry->label : unknown_label();
}

LabelPtr Names::file(uint64_t key) {
  static const std::array kOthers{
      not_a_file(unknown_label()->key, "[unknown]", {}),
      not_a_file(hash_text("[swap]"), "[swap]", std::string("swap")),
      not_a_file(hash_text("[socket]"), "[socket]", std::string("socket")),
      not_a_file(hash_text("[pipe]"), "[pipe]", std::string("pipe")),
  };
  if (key < kOthers.size()) return kOthers.at(key);
  const std::lock_guard lock(mutex_);
  const Entry* entry = entries_.find(key);
  return entry != nullptr ? entry->label : kOthers[FILE_UNKNOWN];
}

}  // namespace kerntop
