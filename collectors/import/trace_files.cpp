#include "collectors/import/trace_files.hpp"

#include "base/failure.hpp"
#include "recording/record_layout.hpp"

namespace kerntop {
namespace {

void refuse_if_packed(std::string_view head) {
  using namespace std::string_view_literals;
  for (const auto& [magic, program] : {std::pair{"\x1f\x8b"sv, "gzip"},
                                       {"\xfd\x37zXZ\0"sv, "xz"},
                                       {"BZh"sv, "bzip2"},
                                       {"\x04\x22\x4d\x18"sv, "lz4"}}) {
    if (head.starts_with(magic))
      fail("it is compressed with {0}; unpack it first, with {0} -dc <FILE >unpacked", program);
  }
}

}  // namespace

FileKind identify(Input& input) {
  const std::string_view head = input.peek(kFileHeaderBytes + kRecordMarker.size());
  if (head.empty()) fail("the file is empty");
  refuse_if_packed(head);
  if (head.starts_with("PERFILE2")) return FileKind::perf_data;
  if (head.starts_with("2ELIFREP")) fail("this perf.data is from a machine of the other byte order");
  const bool is_trace_dat = head.starts_with("\x17\x08\x44tracing");
  const bool is_recording =
      head.starts_with(kRecordingMagic) ||
      (head.size() > kFileHeaderBytes && head.substr(kFileHeaderBytes) == kRecordMarker);
  if (!is_trace_dat && !is_recording) fail("not a kerntop recording, a perf.data or a trace.dat file");
  if (!input.seekable() || input.compressed())
    fail("only perf.data can be read from a pipe or a .zst file; save or unpack this one first");
  return is_trace_dat ? FileKind::trace_dat : FileKind::recording;
}

}  // namespace kerntop
