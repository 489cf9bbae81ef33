#pragma once

#include "base/safe_path.hpp"
#include "recording/packing.hpp"

namespace kerntop {

// Writes a recording, one write a frame. All errors throw Failure, and leave every whole frame readable.
class Recorder {
 public:
  // `limit_bytes` of 0 is no limit. With `append`, an existing recording is continued.
  Recorder(const std::string& path, int64_t limit_bytes, bool append);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  // Removes the file if this made it and no frame came.
  ~Recorder();

  void add(const Frame& frame);

 private:
  void create();
  void reopen();
  void lock();
  void write(std::string_view bytes);

  SafePath path_;
  int64_t limit_bytes_;
  Fd file_;
  int64_t file_bytes_ = 0;
  bool unused_ = false;
  FramePacker packer_;
};

}  // namespace kerntop
