#include "recording/recording.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

std::string read_at(const Fd& file, uint64_t offset, size_t count) {
  std::string bytes(count, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), count, static_cast<off_t>(offset));
  if (got < 0) throw Failure(error_text(errno));
  bytes.resize(static_cast<size_t>(got));
  return bytes;
}

uint64_t find_marker(const Fd& file, uint64_t from, uint64_t end) {
  constexpr size_t kBlock = 16 << 10U;
  for (; from < end; from += kBlock) {
    const size_t found = read_at(file, from, kBlock + kRecordMarker.size()).find(kRecordMarker);
    if (found != std::string::npos) return from + found;
  }
  return end;
}

std::optional<RecordHeader> header_at(const Fd& file, uint64_t offset) {
  return decode_record_header(read_at(file, offset, kLargestRecordHeader));
}

}  // namespace

Recording::Recording(const std::string& path, std::vector<SpecPtr> known) : Archive(std::move(known)) {
  if (Fd older(open((path + ".1").c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)); older) {
    if (read_at(older, 0, kFileHeaderBytes + kRecordMarker.size()).starts_with(kRecordingMagic) ||
        header_at(older, kFileHeaderBytes))
      add_file(std::move(older));
  } else if (errno != ENOENT) {
    fail("its older half, {}.1, cannot be opened: {}", path, error_text(errno));
  }
  Fd file(open(path == "-" ? "/dev/stdin" : path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw Failure(error_text(errno));
  add_file(std::move(file));
}

Recording::Recording(Fd file, std::vector<SpecPtr> known) : Archive(std::move(known)) {
  add_file(std::move(file));
}

void Recording::add_file(Fd file) {
  const auto end = static_cast<uint64_t>(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0));
  if (!check_file_header(read_at(file, 0, kFileHeaderBytes)))
    skipped_bytes_ += std::min<uint64_t>(end, kFileHeaderBytes);
  // A record is believed to end where it says only if another begins there. If none does, it may have
  // been cut by a crash and then appended to, so the search starts from inside it.
  uint64_t search_from = kFileHeaderBytes;
  uint64_t losses = 0;
  for (uint64_t offset = kFileHeaderBytes; offset < end;) {
    std::optional<RecordHeader> header = header_at(file, offset);
    const uint64_t next = header ? offset + header->header_bytes + header->payload_bytes : 0;
    if (!header || next > end) {
      const uint64_t found = find_marker(file, header ? offset + 1 : search_from, end);
      if (found == end && (header || end - offset < kLargestRecordHeader)) {
        cut_short_ = true;
      } else if (found > offset) {
        skipped_bytes_ += found - offset;
      }
      offset = found;
      search_from = found + 1;
      continue;
    }
    const PackedFrame& frame = header->frame;
    const PackedFrame* previous = entries_.empty() ? nullptr : &entries_.back().header.frame;
    if (frame.position == 0 ||
        (previous != nullptr && previous->chunk == frame.chunk && previous->position + 1 == frame.position)) {
      // Frames may be missing before it.
      const uint64_t losses_now = skipped_bytes_ + unreadable_frames_;
      if (std::exchange(losses, losses_now) != losses_now || offset == kFileHeaderBytes)
        header->frame.summary.resumes = true;
      entries_.push_back({std::move(*header), offset, static_cast<uint8_t>(files_.size())});
    } else {
      ++unreadable_frames_;
    }
    search_from = offset + 1;
    offset = next;
  }
  files_.push_back(std::move(file));
}

PackedFrame Recording::fetch(size_t index) {
  const Entry& entry = entries_[index];
  PackedFrame frame = entry.header.frame;
  frame.payload =
      read_at(files_[entry.file], entry.offset + entry.header.header_bytes, entry.header.payload_bytes);
  if (checksum(frame.payload) != entry.header.payload_checksum) fail("a frame's checksum is wrong");
  return frame;
}

FramePtr Recording::frame(size_t index, const std::string& only_tab) {
  if (entries_[index].damaged) return nullptr;
  try {
    return unpack(index, only_tab);
  } catch (const Failure&) {
    // The rest of the chunk depends on it.
    for (size_t later = index; later < entries_.size() && (later == index || position(later) != 0); ++later) {
      if (!std::exchange(entries_[later].damaged, true)) ++unreadable_frames_;
    }
    return nullptr;
  }
}

std::string Recording::damage() const {
  std::vector<std::string> faults;
  if (skipped_bytes_ > 0) faults.push_back(fmt::format("{} damaged bytes were skipped", skipped_bytes_));
  if (unreadable_frames_ > 0)
    faults.push_back(fmt::format("{} frames of damaged chunks cannot be read", unreadable_frames_));
  if (cut_short_) faults.emplace_back("the last frame is cut short");
  return join(faults, "; ");
}

}  // namespace kerntop
