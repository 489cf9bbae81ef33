#include "collectors/resources/mounts.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

constexpr std::array<std::string_view, 18> kLocalTypes{
    "ext2", "ext3",  "ext4", "xfs",      "btrfs", "tmpfs",    "devtmpfs", "overlay", "f2fs",
    "vfat", "exfat", "zfs",  "bcachefs", "jfs",   "reiserfs", "ntfs3",    "nilfs2",  "ubifs"};

struct MountLine {
  Mount mount;
  std::string parent;
  bool writable = false;
  bool whole = false;  // not a part of its file system, bound elsewhere
};

// Spaces and the like are written as \040.
std::string unescape_mount_path(std::string_view text) {
  std::string path;
  for (size_t at = 0; at < text.size(); ++at) {
    const bool escaped = text[at] == '\\' && at + 3 < text.size();
    path += escaped
                ? static_cast<char>((text[at + 1] - '0') * 64 + (text[at + 2] - '0') * 8 + text[at + 3] - '0')
                : text[at];
    if (escaped) at += 3;
  }
  return path;
}

bool has_server(const std::string& type) {
  constexpr std::array<std::string_view, 12> kPrefixes{
      "nfs", "fuse", "cifs", "smb", "ceph", "9p", "autofs", "afs", "gfs", "virtiofs", "ocfs", "lustre"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return type.starts_with(prefix); });
}

std::map<std::string, MountLine> parse_mount_lines(const std::string& mountinfo) {
  std::map<std::string, MountLine> lines;
  for (const std::string& line : split(mountinfo, "\n")) {
    const std::vector<std::string> words = split(line, " ");
    const auto dash = std::ranges::find(words, "-");
    if (dash - words.begin() < 6 || words.end() - dash < 3) continue;
    const auto major = static_cast<uint32_t>(number_after(words[2], "").value_or(0));
    const auto minor =
        static_cast<uint32_t>(number_after(words[2].substr(words[2].find(':') + 1), "").value_or(0));
    lines[words[0]] = {{major << kDeviceMinorBits | minor, unescape_mount_path(words[4]), dash[1]},
                       words[1],
                       words[5].starts_with("rw") && words.back().starts_with("rw"),
                       words[3] == "/"};
  }
  return lines;
}

using MountPlaces = std::set<std::pair<std::string, std::string>>;  // the parent's id, and the path

// Another mount on `parent` hides whatever is mounted on it further down.
bool is_under_sibling(const MountPlaces& places, const MountLine& line) {
  const std::string& path = line.mount.path;
  for (size_t end = path.rfind('/'); end != 0 && end != std::string::npos; end = path.rfind('/', end - 1)) {
    if (places.contains({line.parent, path.substr(0, end)})) return true;
  }
  return false;
}

bool is_reachable(const std::map<std::string, MountLine>& lines, const MountPlaces& places,
                  const std::string& id) {
  constexpr int kMostDepth = 64;
  auto step = lines.find(id);
  if (places.contains({id, step->second.mount.path}) && step->second.parent != id) return false;
  for (int depth = 0; depth < kMostDepth; ++depth) {
    const MountLine& line = step->second;
    if (is_under_sibling(places, line)) return false;
    const auto parent = lines.find(line.parent);
    if (parent == lines.end() || parent == step) return true;
    // A mount that covers its parent is reached without a look into that.
    if (has_server(parent->second.mount.type) && parent->second.mount.path != line.mount.path) return false;
    step = parent;
  }
  return false;
}

}  // namespace

std::vector<Mount> measurable_mounts(const std::string& mountinfo) {
  const std::map<std::string, MountLine> lines = parse_mount_lines(mountinfo);
  MountPlaces places;
  for (const auto& [id, line] : lines) places.emplace(line.parent, line.mount.path);
  std::map<uint32_t, const MountLine*> chosen;
  const auto rank = [](const MountLine& line) { return std::pair(!line.whole, line.mount.path.size()); };
  for (const auto& [id, line] : lines) {
    if (!line.writable || std::ranges::find(kLocalTypes, line.mount.type) == kLocalTypes.end()) continue;
    const auto known = chosen.find(line.mount.device);
    if ((known == chosen.end() || rank(line) < rank(*known->second)) && is_reachable(lines, places, id))
      chosen[line.mount.device] = &line;
  }
  std::vector<Mount> mounts;
  mounts.reserve(chosen.size());
  for (const auto& [device, line] : chosen) mounts.push_back(line->mount);
  return mounts;
}

}  // namespace kerntop
