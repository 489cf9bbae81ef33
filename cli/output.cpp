#include "cli/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "base/failure.hpp"
#include "recording/record_layout.hpp"

namespace kerntop {

Output::Output(const std::string& path, bool replaces) {
  if (path.empty() || path == "-") return;
  path_.emplace(path);
  if (path_->is_plain()) {
    std::array<char, 8> head{};
    const Fd existing = path_->open(O_RDONLY, 0);
    const std::string_view start(head.data(), static_cast<size_t>(std::max<ssize_t>(
                                                  read(existing.get(), head.data(), head.size()), 0)));
    if (start == kRecordingMagic || start == "PERFILE2" || start.starts_with("\x17\x08\x44trac"))
      fail("will not overwrite {}: it is a recording or a trace", path);
  }
  if (replaces && path_->is_plain()) {
    // It must not end in .prom, or node_exporter would read it half-written.
    temporary_suffix_ = fmt::format(".{}.tmp", getpid());
    const Fd trial = create_temporary();
    path_->remove(temporary_suffix_);
    return;
  }
  // What the file holds is kept until there is something to put in its place.
  created_ = !path_->exists();
  open();
}

void Output::open() {
  file_ = path_->open(O_WRONLY | O_CREAT | O_APPEND, 0600);
  check(file_ ? 0 : errno);
}

Output::~Output() {
  if (created_ && written_bytes_ < 0) path_->remove();
}

void Output::check(int error) const {
  if (error == EPIPE) throw OutputClosed();
  if (error != 0) fail("cannot write {}: {}", path_ ? path_->path() : "the output", error_text(error));
}

Fd Output::create_temporary() const {
  path_->remove(temporary_suffix_);
  Fd file = path_->open(O_WRONLY | O_CREAT | O_EXCL, 0644, temporary_suffix_);
  check(file && fchmod(file.get(), 0644) == 0 ? 0 : errno);
  return file;
}

bool Output::put(std::string_view text) {
  if (!temporary_suffix_.empty()) {
    path_->follow_folder();
    const int error = write_all(create_temporary().get(), text);
    if (error != 0) path_->remove(temporary_suffix_);
    check(error);
    path_->rename(temporary_suffix_, "");
    return true;
  }
  if (path_ && path_->is_plain()) {
    if (written_bytes_ < 0) check(ftruncate(file_.get(), 0) == 0 ? 0 : errno);
    const bool moved = !path_->still_names(file_);
    if (moved) open();
    if (moved || lseek(file_.get(), 0, SEEK_END) < written_bytes_) {
      const bool had_begun = std::exchange(written_bytes_, 0) > 0;
      if (had_begun) return false;
    }
  }
  written_bytes_ = std::max<int64_t>(written_bytes_, 0);
  check(write_all(path_ ? file_.get() : STDOUT_FILENO, text));
  written_bytes_ += static_cast<int64_t>(text.size());
  return true;
}

bool is_stream(const std::string& path) {
  struct stat status {};
  const bool descriptor =
      path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
  return path.empty() || path == "-" || descriptor ||
         (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode));
}

std::unique_ptr<Destination> open_live_output(const std::string& path, bool replaces) {
  const auto make = [&] { return std::make_unique<Output>(path, replaces); };
  return is_stream(path) ? make() : in_own_process(make);
}

}  // namespace kerntop
