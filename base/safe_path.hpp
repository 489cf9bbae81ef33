#pragma once

#include <sys/types.h>

#include "base/handles.hpp"

namespace kerntop {

// A place to write to, reached without following any symbolic link that another user made. Its directory
// changes only through follow_folder(). All errors throw Failure.
class SafePath {
 public:
  explicit SafePath(std::string path);

  [[nodiscard]] const std::string& path() const { return path_; }
  // These take a suffix for the file's name. open() returns a closed Fd, with errno set, on failure.
  [[nodiscard]] Fd open(int flags, mode_t mode, const std::string& suffix = {}) const;
  [[nodiscard]] bool exists(const std::string& suffix = {}) const;
  void rename(const std::string& from_suffix, const std::string& to_suffix) const;
  void remove(const std::string& suffix = {}) const;
  // Whether it is absent or a regular file, as opposed to a device, a pipe or an open descriptor.
  [[nodiscard]] bool is_plain() const;
  // If the directory has been moved away and another made in its place, goes over to that one.
  void follow_folder();
  // Follows the folder, and says whether the name there is still that of this open file.
  [[nodiscard]] bool still_names(const Fd& file);

 private:
  std::string path_;
  std::string absolute_path_;
  Fd directory_;
  std::string name_;
  bool is_descriptor_ = false;  // such as /dev/stdout
};

// Whether the file is this user's, and no other has any right to it.
bool is_private(const Fd& file);
// Makes it so. Throws Failure, which names it by that path.
void make_private(const Fd& file, const std::string& path);

}  // namespace kerntop
