// flock, POSIX and OFD locks, and leases; and locks that are tried again and again.
#include <fcntl.h>

#include "collectors/waits/mechanism.hpp"
#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

enum FileLockFlag : uint64_t { kPosix = 1, kFlock = 2, kOpenFileDescription = 1024 };

struct FileLockShape {
  Id wait;
  Id blocker;
  Id flags;
  Id file;
  Id owner;
  Id type;
  Id link;
};

// Linux 6.9 moved what locks and leases share into a structure of its own.
const FileLockShape& shape_of_file_locks(KernelMemory& memory) {
  static constexpr FileLockShape kOld{"file_lock.fl_wait", "file_lock.fl_blocker", "file_lock.fl_flags",
                                      "file_lock.fl_file", "file_lock.fl_owner",   "file_lock.fl_type",
                                      "file_lock.fl_list"};
  static constexpr FileLockShape kNew{"file_lock_core.flc_wait",  "file_lock_core.flc_blocker",
                                      "file_lock_core.flc_flags", "file_lock_core.flc_file",
                                      "file_lock_core.flc_owner", "file_lock_core.flc_type",
                                      "file_lock_core.flc_list"};
  return memory.has("file_lock_core") ? kNew : kOld;
}

// A lock's pid may be that of a process long gone. It is held by whoever has its file open or, if it is a
// POSIX lock, by the one whose table of descriptors it names.
Holding file_lock_holders(const KernelObject& lock, Lookups& lookups) {
  const FileLockShape& shape = shape_of_file_locks(lock.memory());
  const KernelObject file = lock.follow(shape.file);
  if (!file) return {};
  std::vector<opener_record> openers = lookups.openers({file.address(), lock.address()});
  if ((lock.number(shape.flags) & (kPosix | kOpenFileDescription)) == kPosix) {
    std::erase_if(openers, [&, table = lock.number(shape.owner)](const opener_record& opener) {
      return lock.memory().at(opener.task).number("task_struct.files") != table;
    });
  }
  Holding holding = held_by(openers);
  holding.certain = true;
  return holding;
}

const WaitKind& kind_of_file_lock(uint64_t flags) {
  if ((flags & kFlock) != 0) return waits::flock;
  return (flags & kOpenFileDescription) != 0 ? waits::ofd_lock : waits::posix_lock;
}

// The granted lock that is in the way of a request, or null.
KernelObject conflicting_lock(const KernelObject& inode, const refusal& request) {
  KernelMemory& memory = inode.memory();
  const FileLockShape& shape = shape_of_file_locks(memory);
  const bool is_flock = (request.flags & kFlock) != 0;
  const KernelObject granted =
      inode.follow("inode.i_flctx")
          .member(is_flock ? Id("file_lock_context.flc_flock") : Id("file_lock_context.flc_posix"));
  for (const KernelObject& lock : memory.list(granted, shape.link)) {
    const bool is_own =
        is_flock ? lock.number(shape.file) == request.file : lock.number(shape.owner) == request.owner;
    const bool overlaps = static_cast<int64_t>(lock.number("file_lock.fl_start")) <= request.end &&
                          static_cast<int64_t>(lock.number("file_lock.fl_end")) >= request.start;
    if (!is_own && overlaps && (request.type == F_WRLCK || lock.number(shape.type) == F_WRLCK)) return lock;
  }
  return memory.at(0);
}

}  // namespace

std::optional<Wait> retried_file_lock_wait(Sleeper& sleeper) {
  if (sleeper.record.lock_type != LOCK_RETRIED_FILE) return std::nullopt;
  sleeper.is_idle = true;
  const uint64_t key = sleeper.record.key;
  const refusal* asked = sleeper.memory.source().refusal_of(key);
  // The thread may have closed the file between its tries.
  const KernelObject inode = sleeper.memory.at(sleeper.record.lock);
  if (asked == nullptr || inode.number("inode.i_ino") != asked->inode_number) return std::nullopt;
  const std::string path = path_of_inode(inode, sleeper.task());
  Wait wait = named_wait(inode, kind_of_file_lock(asked->flags), path);
  wait.object = mix(wait.object, key);
  wait.is_retried = true;
  wait.phrase = "for a lock on " + path + " that it keeps trying";
  wait.look = [inode, key](Lookups& lookups) {
    const refusal* request = inode.memory().source().refusal_of(key);
    const KernelObject lock = request != nullptr ? conflicting_lock(inode, *request) : inode.memory().at(0);
    return lock ? file_lock_holders(lock, lookups) : Holding{.owed = false};
  };
  return wait;
}

std::optional<Wait> file_lock_wait(Sleeper& sleeper) {
  const bool breaks_lease = !sleeper.is(THREAD_BLOCKED) && sleeper.is_in({"__break_lease"});
  if (!breaks_lease && !sleeper.calls({CALL_flock, CALL_fcntl})) return std::nullopt;
  const std::vector<KernelObject> heads = sleeper.queue_heads();
  if (heads.size() != 1) return std::nullopt;
  const FileLockShape& shape = shape_of_file_locks(sleeper.memory);
  const KernelObject request = heads[0].container(shape.wait);
  const KernelObject file = breaks_lease ? sleeper.memory.root_of(request, shape.blocker).follow(shape.file)
                                         : request.follow(shape.file);
  if (!file || (!breaks_lease && file != sleeper.file_argument(0))) return std::nullopt;

  const WaitKind& kind = breaks_lease ? waits::lease : kind_of_file_lock(request.number(shape.flags));
  const std::string path = path_of_file(file);
  Wait wait = named_wait(file.follow("file.f_inode"), kind, path);
  // Requests for one file may be behind different locks.
  wait.object = request.address();
  wait.phrase = (breaks_lease ? "for a lease on " : "for a lock on ") + path;
  wait.look = [request](Lookups& lookups) {
    // Requests wait in a tree, each behind one that it conflicts with. The lock that was granted is its root.
    const KernelObject lock =
        request.memory().root_of(request, shape_of_file_locks(request.memory()).blocker);
    return lock != request ? file_lock_holders(lock, lookups) : Holding{};
  };
  return wait;
}

}  // namespace kerntop
