#include "recording/record_layout.hpp"

#include <zlib.h>

#include "base/bytes.hpp"

namespace kerntop {
namespace {

constexpr size_t kFixedBytes = 41;
// 4 is taken: 1.1.0 set it on frames in which its own rules found nothing.
enum Flag : uint64_t { kHasEvents = 1, kResumes = 2 };

}  // namespace

uint32_t checksum(std::string_view bytes) {
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string file_header() {
  std::string bytes(kRecordingMagic);
  ByteWriter(bytes).fixed(kRecordingVersion, 4);
  return bytes;
}

bool check_file_header(std::string_view bytes) {
  if (bytes.size() < kFileHeaderBytes || !bytes.starts_with(kRecordingMagic)) return false;
  const uint64_t version = ByteReader(bytes.substr(kRecordingMagic.size())).fixed(4);
  if (version > kRecordingVersion)
    fail(
        "the recording is in format version {}, and this kerntop reads up to version {}; use a newer kerntop",
        version, kRecordingVersion);
  return version != 0;
}

std::string encode_record(const PackedFrame& frame) {
  std::string bytes(kRecordMarker);
  ByteWriter out(bytes);
  out.fixed(kRecordingVersion, 1);
  for (const uint32_t number : {static_cast<uint32_t>(frame.payload.size()), checksum(frame.payload),
                                frame.raw_bytes, frame.chunk, frame.position})
    out.fixed(number, 4);
  out.fixed(static_cast<uint64_t>(frame.summary.time_ns), 8);
  out.fixed(static_cast<uint64_t>(frame.summary.interval_ns), 8);
  out.fixed(frame.summary.totals.size(), 1);
  for (const Value total : frame.summary.totals)
    out.fixed(static_cast<uint64_t>(std::max<Value>(total, -1)), 8);
  out.fixed(frame.summary.has_events * kHasEvents | frame.summary.resumes * kResumes, 1);
  out.fixed(checksum(bytes), 4);
  return bytes + frame.payload;
}

std::optional<RecordHeader> decode_record_header(std::string_view bytes) {
  if (bytes.size() < kFixedBytes || !bytes.starts_with(kRecordMarker)) return std::nullopt;
  const size_t tabs = static_cast<unsigned char>(bytes[kFixedBytes - 1]);
  const uint32_t version = static_cast<unsigned char>(bytes[kRecordMarker.size()]);
  const size_t covered = kFixedBytes + tabs * 8 + (version > 1 ? 1 : 0);
  if (version == 0 || version > kRecordingVersion || tabs > kMostTabs || bytes.size() < covered + 4 ||
      ByteReader(bytes.substr(covered)).fixed(4) != checksum(bytes.substr(0, covered)))
    return std::nullopt;

  RecordHeader header;
  header.header_bytes = static_cast<uint32_t>(covered + 4);
  PackedFrame& frame = header.frame;
  frame.version = version;
  ByteReader in(bytes.substr(kRecordMarker.size() + 1));
  for (uint32_t* number :
       {&header.payload_bytes, &header.payload_checksum, &frame.raw_bytes, &frame.chunk, &frame.position})
    *number = static_cast<uint32_t>(in.fixed(4));
  frame.summary.time_ns = static_cast<int64_t>(in.fixed(8));
  frame.summary.interval_ns = static_cast<int64_t>(in.fixed(8));
  frame.summary.totals.resize(in.fixed(1));
  for (Value& total : frame.summary.totals) {
    total = static_cast<Value>(in.fixed(8));
    if (total < 0) total = kUnknown;
  }
  // Version 1 does not say where a run begins, but it always begins a chunk.
  const uint64_t flags = version > 1 ? in.fixed(1) : (frame.position == 0) * kResumes;
  frame.summary.has_events = (flags & kHasEvents) != 0;
  frame.summary.resumes = (flags & kResumes) != 0;
  const bool within_limits = std::max(header.payload_bytes, frame.raw_bytes) <= PackedFrame::kLargestBytes &&
                             frame.position < 16 * FramePacker::kChunkFrames;
  if (!within_limits || frame.summary.time_ns < 0 || frame.summary.interval_ns < 0) return std::nullopt;
  return header;
}

}  // namespace kerntop
