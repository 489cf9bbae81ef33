#pragma once

#include <exception>

#include "base/safe_path.hpp"

namespace kerntop {

// Whoever was reading the output has gone, which is no error.
struct OutputClosed : std::exception {};

// Standard output, or the file of --output. All errors throw Failure.
class Output {
 public:
  // With `replaces`, each write() atomically becomes the whole of a file that anyone may read.
  Output(const std::string& path, bool replaces);

  void write(std::string_view text);
  Output(const Output&) = delete;
  Output& operator=(const Output&) = delete;
  // Removes a file that it made and never wrote to.
  ~Output();

 private:
  [[nodiscard]] Fd create_temporary() const;
  void check(int error) const;

  std::optional<SafePath> path_;
  Fd file_;
  std::string temporary_suffix_;  // set if it replaces
  bool created_ = false;
  bool written_ = false;
};

}  // namespace kerntop
