#pragma once

#include <map>

#include "collectors/userspace/helper/file_opener.hpp"
#include "collectors/userspace/helper/job_messages.hpp"
#include "collectors/userspace/process/process.hpp"

namespace kerntop {

// Opens a process's files, in its own root folder, and reads none of them. It takes the requests for hostile:
// only regular files are opened, and those that the process has not mapped are opened without capabilities,
// as a user who has no more rights than either the process or the owner of the file that names them.
class TargetFiles {
 public:
  TargetFiles(JobTarget target, FileOpener& opener);

  // No descriptor if there is no such file, or it may not be had. Throws Failure if that is its memory.
  Fd open(const FileRequest& request);

 private:
  [[nodiscard]] Fd open_memory(std::string_view name) const;
  void look_up_process();
  Fd open_mapped(const Mapping& code);
  Fd open_debug_file(const Mapping& code, const FileRequest& request);
  Fd open_system_debug_file(uid_t user, uint8_t place, const std::string& path);
  Fd open_perf_map();
  [[nodiscard]] std::string inside_root(const std::string& path) const;
  [[nodiscard]] Fd open_as(uid_t user, const Fd& root, const std::string& path) const;

  int32_t tid_;
  FileOpener& opener_;
  // The rest is looked up when it is first needed.
  bool looked_up_ = false;
  std::string maps_;
  Mappings mappings_{""};
  Fd root_;
  uid_t user_ = 0;
  gid_t group_ = 0;
  std::string own_pid_;               // as the process sees it
  std::map<uint64_t, uid_t> owners_;  // of the objects that have been opened, by their mappings' starts
};

}  // namespace kerntop
