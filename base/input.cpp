#include "base/input.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include "base/failure.hpp"

namespace kerntop {
namespace {

constexpr size_t kBlock = 256 << 10U;

// With --threads or --kcore, perf makes a folder. Its events are in the file `data`, or beside that in
// `data.N`.
std::string file_to_read(const std::string& path) {
  const auto exists = [](const std::string& name) { return access(name.c_str(), F_OK) == 0; };
  if (path == "-") return path;
  const bool is_folder = exists(path + "/.");
  std::string file = is_folder ? path + "/data" : path;
  if (is_folder && !exists(file)) fail("it is a folder, not a file");
  if (("/" + file).ends_with("/data") && exists(file + ".0")) {
    fail(
        "it is {}a folder that perf record --threads wrote; join its parts with perf inject -i FOLDER -o "
        "perf.data",
        is_folder ? "" : "one part of ");
  }
  return file;
}

Fd open_for_reading(const std::string& path) {
  Fd fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw Failure(error_text(errno));
  if (isatty(fd.get()) != 0) fail("this is a terminal, not a file");
  return fd;
}

}  // namespace

Inflater::Inflater() : context_(ZSTD_createDCtx()) {}

void Inflater::release(ZSTD_DCtx_s* context) { ZSTD_freeDCtx(context); }

bool Inflater::inflate(std::string_view& packed, std::string& out, size_t most) {
  const size_t before = out.size();
  out.resize(before + most);
  ZSTD_inBuffer input{packed.data(), packed.size(), 0};
  ZSTD_outBuffer output{out.data() + before, most, 0};
  const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
  out.resize(before + output.pos);
  if (ZSTD_isError(result) != 0) fail("the compressed data is damaged: {}", ZSTD_getErrorName(result));
  packed.remove_prefix(input.pos);
  return input.pos + output.pos > 0;
}

Input::Input(const std::string& path) : Input(open_for_reading(file_to_read(path))) {}

Input::Input(Fd fd) : fd_(std::move(fd)) {
  struct stat status {};
  if (fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode)) file_bytes_ = status.st_size;
  if (peek(4) != "\x28\xb5\x2f\xfd") return;
  inflater_.emplace();
  packed_ = std::exchange(buffer_, {});
  packed_rest_ = packed_;
}

bool Input::read_block(std::string& into) {
  const size_t before = into.size();
  into.resize(before + kBlock);
  ssize_t count = 0;
  do {
    count = seekable() ? pread(fd_.get(), &into[before], kBlock, static_cast<off_t>(file_offset_))
                       : ::read(fd_.get(), &into[before], kBlock);
  } while (count < 0 && errno == EINTR);
  if (count < 0) throw Failure(error_text(errno));
  into.resize(before + static_cast<size_t>(count));
  file_offset_ += static_cast<uint64_t>(count);
  return count > 0;
}

bool Input::fill() {
  buffer_.erase(0, std::exchange(begin_, 0));
  if (!inflater_) return read_block(buffer_);
  if (!packed_rest_.empty() || inflater_->inflate(packed_rest_, buffer_, kBlock)) {
    if (!packed_rest_.empty()) inflater_->inflate(packed_rest_, buffer_, kBlock);
    return true;
  }
  packed_.clear();
  const bool more = read_block(packed_);
  packed_rest_ = packed_;
  return more;
}

std::string_view Input::peek(size_t count) {
  while (buffer_.size() - begin_ < count && fill()) {
  }
  return std::string_view(buffer_).substr(begin_, count);
}

std::string_view Input::read(size_t count) {
  const std::string_view bytes = peek(count);
  if (bytes.size() < count) fail("the file is cut short: it ends before byte {}", offset_ + count);
  begin_ += count;
  offset_ += count;
  return bytes;
}

void Input::seek(uint64_t offset) {
  if (offset < offset_ && !seekable())
    fail("this form of perf.data cannot be read from a pipe; name the file, or record with -o -");
  if (seekable() && !inflater_ && offset > *file_bytes_)
    fail("the file is cut short: it ends before byte {}", offset);
  if (seekable() && (offset < offset_ || (!inflater_ && offset - offset_ > kBlock))) {
    file_offset_ = offset_ = inflater_ ? 0 : offset;
    buffer_.clear();
    begin_ = 0;
    packed_rest_ = {};
    if (inflater_) inflater_.emplace();
  }
  while (offset_ < offset) read(std::min<uint64_t>(offset - offset_, kBlock));
}

std::optional<double> Input::progress() const {
  if (!file_bytes_ || *file_bytes_ == 0) return std::nullopt;
  return static_cast<double>(file_offset_) / static_cast<double>(*file_bytes_);
}

}  // namespace kerntop
