#include "cli/output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/patience.hpp"
#include "cli/precious.hpp"

namespace kerntop {
namespace {

int64_t size_of(const Fd& file) { return lseek(file.get(), 0, SEEK_END); }

// A machine that lost its power may have left half a line.
bool ends_inside_a_line(const Fd& file) {
  const Fd readable(open(file.path().c_str(), O_RDONLY | O_CLOEXEC));
  char last = '\n';
  return pread(readable.get(), &last, 1, size_of(file) - 1) == 1 && last != '\n';
}

}  // namespace

Output::Output(const std::string& path, Way way) : way_(way) {
  if (path.empty() || path == "-") return;
  path_.emplace(path);
  refuse_if_precious(*path_);
  is_file_ = path_->is_plain();
  // It must not end in .prom, or node_exporter would read it half-written.
  temporary_suffix_ = fmt::format(".{}.tmp", getpid());
  if (is_file_ && way_ == Way::publish) {
    check(create_temporary(0644) ? 0 : errno);
    path_->remove(temporary_suffix_);
    return;
  }
  // What the file holds is kept until there is something to put in its place.
  created_ = !path_->exists();
  open();
}

void Output::open() {
  // With O_CREAT, the kernel may refuse another user's file in a folder such as /tmp.
  file_ = path_->open(O_WRONLY | O_APPEND | (path_->exists() ? 0 : O_CREAT), 0600);
  check(file_ ? 0 : errno);
}

Output::~Output() {
  if (created_ && file_bytes_ < 0 && size_of(file_) == 0) path_->remove();
}

void Output::check(int error) const {
  if (error == EPIPE) throw OutputClosed();
  if (error != 0) fail("cannot write {}: {}", path_ ? path_->path() : "the output", error_text(error));
}

Fd Output::create_temporary(mode_t mode) const {
  path_->remove(temporary_suffix_);
  Fd file = path_->open(O_WRONLY | O_APPEND | O_CREAT | O_EXCL, mode, temporary_suffix_);
  return file && fchmod(file.get(), mode) == 0 ? std::move(file) : Fd();
}

void Output::publish(std::string_view text) {
  path_->follow_folder();
  refuse_if_precious(*path_);
  const Fd file = create_temporary(0644);
  const int error = file ? write_all(file.get(), text) : errno;
  if (error != 0) path_->remove(temporary_suffix_);
  check(error);
  path_->rename(temporary_suffix_, "");
}

// Whoever could read the old file may have it open already.
bool Output::swap_for_private_file() {
  Fd file = create_temporary(0600);
  try {
    if (file) path_->rename(temporary_suffix_, "");
  } catch (const Failure&) {
    // It is a mount point, as a file that is given to a container is.
    file = Fd();
  }
  path_->remove(temporary_suffix_);
  if (!file) return false;
  file_ = std::move(file);
  return true;
}

// Only the file that was there at the start is emptied. One that has taken its place since is added to.
void Output::begin_file() {
  file_ = Fd();
  refuse_if_precious(*path_);
  open();
  const bool empties = way_ == Way::overwrite && file_bytes_ < 0;
  if (!is_private(file_) && !(empties && swap_for_private_file())) {
    Fd shared = std::exchange(file_, Fd());
    make_private(shared, path_->path());
    file_ = std::move(shared);
  }
  if (empties) check(ftruncate(file_.get(), 0) == 0 ? 0 : errno);
  if (ends_inside_a_line(file_)) check(write_all(file_.get(), "\n"));
}

bool Output::put_in_file(std::string_view text) {
  const bool moved = !path_->still_names(file_);
  if (file_bytes_ < 0 || moved) begin_file();
  const int64_t size = size_of(file_);
  // The first write to a file that is overwritten has what a file begins with. No other has.
  const bool lacks_beginning = file_bytes_ < 0 ? way_ == Way::append : file_bytes_ > 0;
  file_bytes_ = size;
  if (size == 0 && lacks_beginning) return false;
  if (const int error = write_all(file_.get(), text))
    check(ftruncate(file_.get(), size) == 0 ? error : errno);
  file_bytes_ += static_cast<int64_t>(text.size());
  return true;
}

bool Output::put(std::string_view text) {
  if (is_file_ && way_ != Way::publish) return put_in_file(text);
  if (is_file_) {
    publish(text);
    return true;
  }
  // A stream has nothing to be continued.
  if (std::exchange(file_bytes_, 0) < 0 && way_ == Way::append) return false;
  check(write_all(path_ ? file_.get() : STDOUT_FILENO, text));
  return true;
}

bool is_stream(const std::string& path) {
  const bool descriptor =
      path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/");
  return path.empty() || path == "-" || descriptor || look_at(path) == PathKind::other;
}

std::unique_ptr<Destination> open_live_output(const std::string& path, Output::Way way, bool streams) {
  const auto make = [&] { return std::make_unique<Output>(path, way); };
  return streams ? make() : in_own_process(make);
}

}  // namespace kerntop
