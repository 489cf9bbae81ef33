#pragma once

#include <sys/stat.h>

#include <functional>
#include <map>

#include "base/handles.hpp"
#include "collectors/userspace/mappings.hpp"

namespace kerntop {

// How the parser, which can open nothing, asks for a file.
struct FileWish {
  enum class Kind : uint8_t { object, by_build_id, by_debug_link, perf_map };
  // A debug file is looked for in several places.
  static constexpr uint8_t kPlaces = 3;

  Kind kind = Kind::object;
  uint8_t place = 0;
  uint64_t address = 0;  // in the object's code
  std::string name;      // the build id in hexadecimal, or the name that the debug link gives

  [[nodiscard]] std::string encode() const;
  // Throws Failure.
  static FileWish decode(std::string_view bytes);
};

using OpenFile = std::function<Fd(const FileWish&)>;

// Opens a process's files, in its own root folder, and reads none of them. It takes the wishes for hostile:
// only regular files are opened, and those that the process has not mapped are opened without capabilities,
// as a user who has no more rights than either the process or the owner of the file that names them.
class TargetFiles {
 public:
  TargetFiles(int32_t tid, const Mappings& mappings);

  // No descriptor if there is no such file, or it may not be had.
  Fd open(const FileWish& wish);

 private:
  Fd open_object(const Mapping& code);
  Fd open_debug_file(const Mapping& code, const FileWish& wish);
  Fd open_perf_map();
  [[nodiscard]] std::string inside_root(const std::string& path) const;
  [[nodiscard]] Fd open_as(uid_t user, const Fd& root, const std::string& path) const;

  int32_t tid_;
  const Mappings& mappings_;
  Fd root_;
  uid_t user_;
  gid_t group_;
  std::string own_pid_;               // as the process sees it
  std::map<uint64_t, uid_t> owners_;  // of the objects that have been opened, by their mappings' starts
};

}  // namespace kerntop
