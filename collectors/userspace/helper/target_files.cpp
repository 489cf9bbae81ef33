#include "collectors/userspace/helper/target_files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <filesystem>

#include "base/text.hpp"
#include "base/units.hpp"
#include "collectors/userspace/helper/confinement.hpp"
#include "collectors/userspace/process/proc_files.hpp"

namespace kerntop {
namespace {

Fd locate(const std::string& path) { return Fd(open(path.c_str(), O_PATH | O_CLOEXEC)); }

std::string last_word_after(std::string_view status, std::string_view key) {
  const size_t at = status.find(key);
  if (at == std::string::npos) return {};
  return split(status.substr(at, status.find('\n', at + 1) - at), "\t").back();
}

int64_t start_wall_seconds(int32_t tid) {
  const int64_t pid = number_after(read_file(proc_path(tid, "status")).value_or(""), "Tgid:").value_or(0);
  return (wall_ns() - monotonic_ns() + start_monotonic_ns(static_cast<int32_t>(pid))) / kSecond;
}

}  // namespace

TargetFiles::TargetFiles(JobTarget target, FileOpener& opener) : tid_(target.tid), opener_(opener) {
  // Any other thread is likelier than the leader to exit halfway.
  if (target.tid == target.pid) return;
  if (const auto leader = stat_fields(target.pid); !leader.empty() && leader[0] != "Z") tid_ = target.pid;
}

Fd TargetFiles::open_memory(std::string_view name) const {
  Fd file(::open(proc_path(tid_, name).c_str(), O_RDONLY | O_CLOEXEC));
  if (!file && errno != ENOENT && errno != ESRCH) fail("{}", unreadable_memory_text(errno));
  return file;
}

void TargetFiles::look_up_process() {
  if (std::exchange(looked_up_, true)) return;
  maps_ = read_file(proc_path(tid_, "maps")).value_or("");
  mappings_ = Mappings(maps_);
  root_ = locate(proc_path(tid_, "root"));
  const std::string status = read_file(proc_path(tid_, "status")).value_or("");
  user_ = static_cast<uid_t>(number_after(status, "Uid:").value_or(kNobody));
  group_ = static_cast<gid_t>(number_after(status, "Gid:").value_or(kNobody));
  own_pid_ = last_word_after(status, "\nNStgid:");
  if (own_pid_.empty()) own_pid_ = last_word_after(status, "\nTgid:");
}

// The kernel gives the paths of a process that has called chroot as kerntop sees them.
std::string TargetFiles::inside_root(const std::string& path) const {
  std::error_code ignored;
  const std::string root = std::filesystem::read_symlink(root_.path(), ignored);
  return path.starts_with(root + "/") ? path.substr(root.size()) : path;
}

Fd TargetFiles::open_as(uid_t user, const Fd& root, const std::string& path) const {
  const ActingAs acting(user, user == user_ ? group_ : kNobody);
  return acting.succeeded() ? opener_.open_in(root, path) : Fd();
}

Fd TargetFiles::open_mapped(const Mapping& code) {
  // This reaches deleted and replaced files too, but takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE.
  Fd file = opener_.open_link(proc_path(tid_, fmt::format("map_files/{:x}-{:x}", code.start, code.end)),
                              code.device);
  if (!file) {
    file = open_as(user_, root_, inside_root(code.path));
    if (cached_status(file).stx_ino != code.inode) return {};
  }
  owners_[code.start] = cached_status(file).stx_uid;
  return file;
}

Fd TargetFiles::open_system_debug_file(uid_t user, uint8_t place, const std::string& path) {
  if (place == 0) return open_as(user, root_, "/usr/lib/debug/" + path);
  // The host may have the symbols that a container's image lacks.
  return place == 1 ? open_as(user, locate("/"), "/usr/lib/debug/" + path) : Fd();
}

Fd TargetFiles::open_debug_file(const Mapping& code, const FileRequest& request) {
  const auto owner = owners_.find(code.start);
  if (owner == owners_.end()) return {};
  uid_t user = kNobody;
  if (owner->second == 0 || owner->second == user_) user = user_;
  if (user_ == 0) user = owner->second;

  const std::string& name = request.name;
  if (request.kind == FileRequest::Kind::by_build_id) {
    if (name.size() < 4 || name.find_first_not_of("0123456789abcdef") != std::string::npos) return {};
    return open_system_debug_file(user, request.place,
                                  fmt::format(".build-id/{}/{}.debug", name.substr(0, 2), name.substr(2)));
  }
  if (request.kind == FileRequest::Kind::shared_by_dwz)
    return name.find("..") == std::string::npos ? open_system_debug_file(user, request.place, ".dwz/" + name)
                                                : Fd();
  if (name.find('/') != std::string::npos) return {};
  const std::string object = inside_root(code.path);
  const std::string folder = object.substr(0, object.rfind('/') + 1);
  const std::array<std::string, FileRequest::kPlaces> places{folder, folder + ".debug/",
                                                             "/usr/lib/debug" + folder};
  return open_as(user, root_, places.at(request.place) + name);
}

Fd TargetFiles::open_perf_map() {
  Fd file = open_as(user_, root_, "/tmp/perf-" + own_pid_ + ".map");
  if (!file) return {};
  // Anybody can make a file in /tmp, and an earlier process with this pid may have left one.
  constexpr int64_t kRoundingSeconds = 2;
  const struct statx status = cached_status(file);
  const bool its_own = (status.stx_uid == user_ || status.stx_uid == 0) &&
                       status.stx_mtime.tv_sec + kRoundingSeconds >= start_wall_seconds(tid_);
  return its_own ? std::move(file) : Fd();
}

Fd TargetFiles::open(const FileRequest& request) {
  using Kind = FileRequest::Kind;
  if (request.kind == Kind::memory) return open_memory("mem");
  if (request.kind == Kind::page_map) return open_memory("pagemap");
  look_up_process();
  opener_.use_mounts_of(tid_);
  if (request.kind == Kind::perf_map) return open_perf_map();
  if (request.kind == Kind::mappings) {
    // A copy, so that the parser sees the same mappings, and the target's mmap_lock is taken only once.
    Fd copy(memfd_create("maps", MFD_CLOEXEC));
    return write_all(copy.get(), maps_) == 0 ? std::move(copy) : Fd();
  }
  const Mapping* mapping = mappings_.find(request.address);
  if (mapping == nullptr || !mapping->has_file()) return {};
  return request.kind == Kind::mapped ? open_mapped(*mapping) : open_debug_file(*mapping, request);
}

}  // namespace kerntop
