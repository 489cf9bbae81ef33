#include "collectors/userspace/helper/space_job.hpp"

#include <fcntl.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "base/bytes.hpp"
#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/helper/mount_turn.hpp"

namespace kerntop {

namespace {

SpaceAnswer measure_space(uint64_t device, const std::string& path) {
  const MountTurn turn(device);
  if (!turn) return {.hangs = true};
  // Unlike statfs(), this sets off no automount.
  const Fd place(open(path.c_str(), O_PATH | O_CLOEXEC));
  struct statfs status {};
  if (fstatfs(place.get(), &status) != 0) return {};
  const auto in_bytes = [&](uint64_t blocks) { return static_cast<int64_t>(blocks) * status.f_frsize; };
  return {monotonic_ns(),
          in_bytes(status.f_blocks),
          in_bytes(status.f_bfree),
          in_bytes(status.f_bavail),
          static_cast<int64_t>(status.f_files),
          static_cast<int64_t>(status.f_ffree)};
}

}  // namespace

void jobs::measure_file_systems(Job& job) {
  for (ByteReader reader(job.request()); reader.left() > 0;) {
    const uint64_t device = reader.number();
    const SpaceAnswer answer = measure_space(device, std::string(reader.text()));
    send_record(job.socket(), {reinterpret_cast<const char*>(&answer), sizeof answer});
  }
  _exit(0);
}

}  // namespace kerntop
