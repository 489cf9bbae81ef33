// A turn is a lock on a range of an empty file, which the kernel holds for exactly as long as the reader
// exists. The range's start says which file system it is for, and its length when the turn began.
#include "collectors/userspace/helper/mount_turn.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "base/units.hpp"

namespace kerntop {
namespace {

constexpr const char* kTurnsPath = "/run/kerntop-mounts.lock";
// Longer than any call into a healthy file system, even on a machine that is short of CPU.
constexpr int64_t kHungAfterNs = 2 * kSecond;
// With these, a range has room for 17 years since the boot.
constexpr int64_t kTimeStepNs = 250 * kMillisecond;
constexpr unsigned kTimeBits = 31;

Fd& turns_file() {
  static Fd file;
  return file;
}

struct flock range_of(uint64_t device, int16_t type, int64_t length) {
  constexpr unsigned kMinorBits = 20;
  const uint32_t number = major(device) << kMinorBits | minor(device);
  return {.l_type = type, .l_start = static_cast<off_t>(uint64_t{number} << kTimeBits), .l_len = length};
}

}  // namespace

void prepare_mount_turns() {
  turns_file() = Fd(open(kTurnsPath, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600));
  // Whoever may not write there still sends only one reader in each run.
  if (!turns_file()) turns_file() = Fd(memfd_create("mount turns", MFD_CLOEXEC));
}

Fd open_mount_turns() {
  return turns_file() ? Fd(open(turns_file().path().c_str(), O_WRONLY | O_CLOEXEC)) : Fd();
}

MountTurn::MountTurn(uint64_t device)
    : own_turns_(open_mount_turns()), turns_(own_turns_.get()), device_(device), granted_(take()) {}

MountTurn::MountTurn(const Fd& turns, uint64_t device)
    : turns_(turns.get()), device_(device), granted_(take()) {}

MountTurn::~MountTurn() {
  struct flock all = range_of(device_, F_UNLCK, int64_t{1} << kTimeBits);
  if (granted_ && !kept_) fcntl(turns_, F_OFD_SETLK, &all);
}

bool MountTurn::take() const {
  for (;; wait_readable({}, kMillisecond)) {
    const int64_t now_steps = monotonic_ns() / kTimeStepNs + 1;
    struct flock lock = range_of(device_, F_WRLCK, now_steps);
    // Where there are no locks to be had, reading goes on without them.
    if (fcntl(turns_, F_OFD_SETLK, &lock) == 0 || errno != EAGAIN) return true;
    if (fcntl(turns_, F_OFD_GETLK, &lock) != 0) return false;
    if (lock.l_type != F_UNLCK && now_steps - lock.l_len > kHungAfterNs / kTimeStepNs) return false;
  }
}

}  // namespace kerntop
