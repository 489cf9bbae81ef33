#pragma once

#include <map>

#include "collectors/resources/mounts.hpp"
#include "collectors/resources/round.hpp"
#include "collectors/userspace/helper/helpers.hpp"
#include "collectors/userspace/helper/space_job.hpp"

namespace kerntop {

// One file system, as it was last measured.
struct Space {
  Mount mount;
  int32_t viewer = 0;  // a process that has it at that path, or 0 if kerntop does
  SpaceAnswer answer;

  // Where kerntop finds it.
  [[nodiscard]] std::string path() const {
    return viewer != 0 ? fmt::format("/proc/{}/root{}", viewer, mount.path) : mount.path;
  }
};

// Has the helper measure the file systems of every mount namespace. For one thread at a time.
class Spaces {
 public:
  explicit Spaces(Kernel& kernel);

  // Measures them anew if the last time was `every_ns` ago, and waits for that until the deadline.
  void refresh(const Census& census, int64_t every_ns, int64_t deadline_ns);
  // By device.
  [[nodiscard]] const std::map<uint32_t, Space>& all() const { return spaces_; }
  // What cannot be measured, or empty.
  [[nodiscard]] std::string trouble() const;

 private:
  void list(const Census& census);
  void begin(int64_t now_ns);
  void collect(int64_t deadline_ns);

  TaskTable& table_;
  Helpers& helpers_;
  std::map<uint32_t, Space> spaces_;
  std::map<uint32_t, int64_t> hung_ns_;
  int64_t next_listing_ns_ = 0;
  int64_t began_ns_ = 0;
  int measurements_ = 0;
  std::string failure_;

  // Of the job that is under way.
  Helpers::Ticket ticket_;
  std::vector<uint32_t> asked_;
  size_t answered_ = 0;
};

}  // namespace kerntop
