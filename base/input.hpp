#pragma once

#include "base/handles.hpp"

struct ZSTD_DCtx_s;

namespace kerntop {

// A zstd stream that arrives in pieces.
class Inflater {
 public:
  Inflater();
  // Appends at most `most` bytes to `out`, and drops from `packed` what it has used. Throws Failure.
  // Returns whether anything was used or produced.
  bool inflate(std::string_view& packed, std::string& out, size_t most);

 private:
  static void release(ZSTD_DCtx_s* context);
  Owned<ZSTD_DCtx_s, release> context_;
};

// Reads a file or a pipe through a buffer. One that is wholly zstd-compressed is unpacked on the way.
// All errors throw Failure.
class Input {
 public:
  // "-" is standard input. Of a folder that perf wrote, it reads the one file.
  explicit Input(const std::string& path);
  explicit Input(Fd fd);

  // The next bytes, fewer only at the end. They stay valid until the next call.
  std::string_view peek(size_t count);
  // Throws if the file ends first.
  std::string_view read(size_t count);
  void seek(uint64_t offset);

  [[nodiscard]] uint64_t offset() const { return offset_; }
  [[nodiscard]] bool seekable() const { return file_bytes_.has_value(); }
  [[nodiscard]] bool compressed() const { return inflater_.has_value(); }
  // How much of the file has been read, from 0 to 1; nothing for a pipe.
  [[nodiscard]] std::optional<double> progress() const;

 private:
  bool read_block(std::string& into);
  bool fill();

  Fd fd_;
  std::optional<uint64_t> file_bytes_;
  uint64_t file_offset_ = 0;
  std::optional<Inflater> inflater_;
  std::string packed_;
  std::string_view packed_rest_;
  std::string buffer_;
  size_t begin_ = 0;  // of the unread part of buffer_
  uint64_t offset_ = 0;
};

}  // namespace kerntop
