// flock, POSIX and OFD locks, and leases.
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
};

// Linux 6.9 moved what locks and leases share into a structure of its own.
const FileLockShape& shape_of_file_locks(KernelMemory& memory) {
  static constexpr FileLockShape kOld{"file_lock.fl_wait", "file_lock.fl_blocker", "file_lock.fl_flags",
                                      "file_lock.fl_file", "file_lock.fl_owner"};
  static constexpr FileLockShape kNew{"file_lock_core.flc_wait", "file_lock_core.flc_blocker",
                                      "file_lock_core.flc_flags", "file_lock_core.flc_file",
                                      "file_lock_core.flc_owner"};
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

}  // namespace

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

  const uint64_t flags = request.number(shape.flags);
  const WaitKind& kind = breaks_lease                          ? waits::lease
                         : (flags & kFlock) != 0               ? waits::flock
                         : (flags & kOpenFileDescription) != 0 ? waits::ofd_lock
                                                               : waits::posix_lock;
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
