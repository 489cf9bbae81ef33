#include "recording/recorder.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "recording/record_layout.hpp"

namespace kerntop {

Recorder::Recorder(const std::string& path, int64_t limit_bytes, bool append)
    : path_(path), limit_bytes_(limit_bytes) {
  for (const char* suffix : {"", ".1"}) {
    if (!append && path_.exists(suffix))
      fail("{}{} already exists; move it away, choose another name, or continue it with --append", path,
           suffix);
  }
  if (path_.exists()) {
    reopen();
  } else {
    create();
    unused_ = true;
  }
}

Recorder::~Recorder() {
  if (unused_) path_.remove();
}

void Recorder::lock() {
  if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("another kerntop is recording to {}", path_.path());
}

void Recorder::create() {
  file_ = path_.open(O_WRONLY | O_APPEND | O_CREAT | O_EXCL, 0600);
  if (!file_) fail("cannot create {}: {}", path_.path(), error_text(errno));
  lock();
  file_bytes_ = 0;
  try {
    write(file_header());
  } catch (const Failure&) {
    path_.remove();
    throw;
  }
}

void Recorder::reopen() {
  file_ = path_.open(O_RDWR | O_APPEND | O_NONBLOCK, 0);
  struct stat status {};
  if (!file_ || fstat(file_.get(), &status) != 0) fail("cannot open {}: {}", path_.path(), error_text(errno));
  if (!S_ISREG(status.st_mode) || status.st_uid != geteuid() || status.st_nlink != 1)
    fail("will not append to {}: it is not a plain file of this user's own", path_.path());
  lock();
  file_bytes_ = status.st_size;
  if (file_bytes_ == 0) return write(file_header());
  std::string header(kFileHeaderBytes, '\0');
  if (pread(file_.get(), header.data(), header.size(), 0) < 0 || header != file_header()) {
    fail("will not append to {}: it is not a recording of format version {}", path_.path(),
         kRecordingVersion);
  }
}

void Recorder::write(std::string_view bytes) {
  if (const int error = write_all(file_.get(), bytes)) {
    const bool tidy = ftruncate(file_.get(), file_bytes_) == 0;
    fail("cannot write {}: {}; the frames so far are intact{}", path_.path(), error_text(error),
         tidy ? "" : ", with a part of one after them");
  }
  file_bytes_ += static_cast<int64_t>(bytes.size());
}

void Recorder::add(const Frame& frame) {
  const auto fits = [&](const std::string& record) {
    return limit_bytes_ == 0 || file_bytes_ + static_cast<int64_t>(record.size()) <= limit_bytes_ / 2;
  };
  std::string record = encode_record(packer_.pack(frame));
  if (!fits(record)) {
    packer_.restart();
    record = encode_record(packer_.pack(frame));
    if (static_cast<int64_t>(kFileHeaderBytes + record.size()) > limit_bytes_ / 2) {
      fail("one frame takes {} bytes, more than half of --record-limit; raise the limit", record.size());
    }
    path_.rename("", ".1");
    create();
  }
  write(record);
  unused_ = false;
}

}  // namespace kerntop
