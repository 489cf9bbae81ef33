#pragma once

#include "base/destination.hpp"
#include "base/safe_path.hpp"

namespace kerntop {

// The file that a recording is written to, one record a write. Every error leaves each whole frame readable,
// and a later write may still work.
// When the file is full, or has been moved or truncated, a new one begins, with the first record of a chunk.
class RecordingFile : public Destination {
 public:
  // `limit_bytes` of 0 is no limit. With `append`, an existing recording is continued.
  RecordingFile(const std::string& path, int64_t limit_bytes, bool append);
  RecordingFile(const RecordingFile&) = delete;
  RecordingFile& operator=(const RecordingFile&) = delete;
  // Removes the file if this made it and no frame came.
  ~RecordingFile() override;

 private:
  bool put(std::string_view record) override;
  void create();
  void reopen();
  void check_older_half() const;
  void lock(const Fd& file) const;
  void append(std::string_view bytes);

  SafePath path_;
  int64_t limit_bytes_;
  Fd file_;
  int64_t file_bytes_ = 0;
  bool unused_ = false;
};

}  // namespace kerntop
