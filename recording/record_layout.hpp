#pragma once

#include "recording/packing.hpp"

// The framing of a recording; see docs/recording-format.md.
namespace kerntop {

constexpr std::string_view kRecordingMagic = "KERNTOP\n";
constexpr size_t kFileHeaderBytes = 12;
// The byte after it is the record's format version.
constexpr std::string_view kRecordMarker = "\xf7KT";
constexpr size_t kLargestRecordHeader = 320;

struct RecordHeader {
  PackedFrame frame;  // without its payload
  uint32_t header_bytes = 0;
  uint32_t payload_bytes = 0;
  uint32_t payload_checksum = 0;
};

std::string file_header();
// Throws Failure if the file is of a later version. False if its header is damaged.
bool check_file_header(std::string_view bytes);

std::string encode_record(const PackedFrame& frame);
// Nothing unless the bytes begin with an intact header.
std::optional<RecordHeader> decode_record_header(std::string_view bytes);
uint32_t checksum(std::string_view bytes);

}  // namespace kerntop
