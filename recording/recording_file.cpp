#include "recording/recording_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "recording/record_layout.hpp"

namespace kerntop {

RecordingFile::RecordingFile(const std::string& path, int64_t limit_bytes, bool append)
    : path_(path), limit_bytes_(limit_bytes) {
  for (const char* suffix : {"", ".1"}) {
    if (!append && path_.exists(suffix))
      fail("{}{} already exists; move it away, choose another name, or continue it with --append", path,
           suffix);
  }
  if (limit_bytes_ != 0) check_older_half();
  if (path_.exists()) {
    reopen();
  } else {
    create();
    unused_ = true;
  }
}

RecordingFile::~RecordingFile() {
  if (unused_) path_.remove();
}

void RecordingFile::check_older_half() const {
  if (!path_.exists(".1")) return;
  const Fd place = path_.open(O_PATH, 0, ".1");
  struct stat status {};
  std::string magic(kRecordingMagic.size(), '\0');
  const bool replaceable =
      fstat(place.get(), &status) == 0 && S_ISREG(status.st_mode) &&
      (status.st_size == 0 || (read(path_.open(O_RDONLY, 0, ".1").get(), magic.data(), magic.size()) > 0 &&
                               magic == kRecordingMagic));
  if (!replaceable)
    fail("will not replace {}.1, as --record-limit would: it is not a recording; move it away", path_.path());
}

void RecordingFile::lock(const Fd& file) const {
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("another kerntop is recording to {}", path_.path());
}

void RecordingFile::create() {
  file_ = path_.open(O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0600);
  if (!file_) fail("cannot create {}: {}", path_.path(), error_text(errno));
  lock(file_);
  file_bytes_ = 0;
  try {
    append(file_header());
  } catch (const Failure&) {
    path_.remove();
    throw;
  }
}

// The file is taken on only once it has passed every check, since a write may follow a failure.
void RecordingFile::reopen() {
  file_ = Fd();
  Fd file = path_.open(O_RDWR | O_APPEND | O_NONBLOCK, 0);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) fail("cannot open {}: {}", path_.path(), error_text(errno));
  if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1)
    fail("will not append to {}: it is not a plain file of this user's own", path_.path());
  lock(file);
  std::string header(kFileHeaderBytes, '\0');
  if (status.st_size != 0 &&
      (pread(file.get(), header.data(), header.size(), 0) < 0 || !check_file_header(header)))
    fail("will not append to {}: it is not a recording", path_.path());
  make_private(file, path_.path());
  // Each record gives its own version, and the file's header the newest among them.
  const Fd in_place(open(file.path().c_str(), O_WRONLY | O_CLOEXEC));
  if (const int error =
          header == file_header() ? 0 : (in_place ? write_all(in_place.get(), file_header()) : errno))
    fail("cannot write {}: {}", path_.path(), error_text(error));
  file_bytes_ = lseek(file.get(), 0, SEEK_END);
  file_ = std::move(file);
}

void RecordingFile::append(std::string_view bytes) {
  if (const int error = write_all(file_.get(), bytes)) {
    const bool tidy = ftruncate(file_.get(), file_bytes_) == 0;
    fail("cannot write {}: {}; the frames so far are intact{}", path_.path(), error_text(error),
         tidy ? "" : ", with a part of one after them");
  }
  file_bytes_ += static_cast<int64_t>(bytes.size());
}

bool RecordingFile::put(std::string_view record) {
  const auto size = static_cast<int64_t>(record.size());
  const bool moved = !path_.still_names(file_);
  const bool truncated = lseek(file_.get(), 0, SEEK_END) < file_bytes_;
  const bool full = limit_bytes_ != 0 && file_bytes_ + size > limit_bytes_ / 2;
  if (moved || truncated || full) {
    if (decode_record_header(record)->frame.position != 0) return false;
    if (limit_bytes_ != 0 && static_cast<int64_t>(kFileHeaderBytes) + size > limit_bytes_ / 2)
      fail("one frame takes more than half of --record-limit; raise the limit");
    if (truncated && !moved) {
      if (ftruncate(file_.get(), 0) != 0) fail("cannot write {}: {}", path_.path(), error_text(errno));
    } else if (!moved) {
      check_older_half();
      path_.rename("", ".1");
    }
    path_.exists() ? reopen() : create();
  }
  append(record);
  unused_ = false;
  return true;
}

}  // namespace kerntop
