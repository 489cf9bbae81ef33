#pragma once

#include "base/destination.hpp"
#include "base/safe_path.hpp"

namespace kerntop {

// Standard output, or the file of --output. All errors throw Failure.
class Output : public Destination {
 public:
  // With `replaces`, each write atomically becomes the whole of a file that anyone may read.
  Output(const std::string& path, bool replaces);

  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // Removes a file that it made and never wrote to.
  ~Output() override;

 private:
  bool put(std::string_view text) override;
  void open();
  [[nodiscard]] Fd create_temporary() const;
  void check(int error) const;

  std::optional<SafePath> path_;
  Fd file_;
  std::string temporary_suffix_;  // set if it replaces
  bool created_ = false;
  int64_t written_bytes_ = -1;  // -1 before the first write
};

// For a live run: a file that may be on a disk is written by a process of its own. Call before any thread
// starts.
std::unique_ptr<Destination> open_live_output(const std::string& path, bool replaces);
// Whether the output is a stream that someone reads, as opposed to a file.
bool is_stream(const std::string& path);

}  // namespace kerntop
