#pragma once

#include "base/destination.hpp"
#include "base/safe_path.hpp"

namespace kerntop {

// Standard output, or the file of --output. It writes over nothing but text, and a file that it writes to is
// its user's alone, unless that is published. All errors throw Failure, and a later write may still work.
class Output : public Destination {
 public:
  enum class Way {
    overwrite,  // at the first write
    append,
    publish,  // each write atomically becomes the whole of a file that anyone may read
  };

  explicit Output(const std::string& path = {}, Way way = Way::overwrite);

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // Removes a file that it made and never wrote to.
  ~Output() override;

 private:
  bool put(std::string_view text) override;
  void publish(std::string_view text);
  bool put_in_file(std::string_view text);
  void open();
  void begin_file();
  bool swap_for_private_file();
  [[nodiscard]] Fd create_temporary(mode_t mode) const;
  void check(int error) const;

  std::optional<SafePath> path_;
  Way way_;
  bool is_file_ = false;
  Fd file_;
  std::string temporary_suffix_;
  bool created_ = false;
  int64_t file_bytes_ = -1;  // -1 before the first write
};

// Whether the output is a stream that someone reads, as opposed to a file. It does not wait for a mount that
// hangs.
bool is_stream(const std::string& path);
// For a live run: a file that may be on a disk is written by a process of its own. Call before any thread
// starts.
std::unique_ptr<Destination> open_live_output(const std::string& path, Output::Way way, bool streams);

}  // namespace kerntop
