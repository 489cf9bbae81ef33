#include <linux/perf_event.h>

#include <bit>

#include "base/bytes.hpp"
#include "collectors/import/perf_records.hpp"
#include "collectors/import/trace_files.hpp"
#include "collectors/import/trace_replay.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kPipeHeaderBytes = 16;
constexpr uint64_t kLargestSection = 64 << 20U;
constexpr uint64_t kLargestAttribute = 4096;

enum Feature : uint64_t { kTracingData = 1, kHostname = 3, kOsRelease = 4, kClockData = 29 };
// In the pipe form, these records carry what the file form has in its header.
enum HeaderRecord : uint32_t {
  kAttribute = 64,
  kTracingDataFollows = 66,
  kAuxDataFollows = 71,
  kFeature = 80
};

struct Section {
  uint64_t offset;
  uint64_t size;
};

struct FileHeader {
  uint64_t attribute_bytes;
  Section attributes;
  Section data;
  Section unused;
  uint64_t features;  // the first 64 of them
};

class PerfFile {
 public:
  PerfFile(Input& input, TraceReplay& replay) : input_(input), replay_(replay), records_(replay) {}

  void read() {
    const auto header_bytes = load<uint64_t>(input_.read(kPipeHeaderBytes).data() + 8);
    uint64_t end = UINT64_MAX;
    if (header_bytes != kPipeHeaderBytes) {
      const auto header = load<FileHeader>(input_.read(sizeof(FileHeader)).data());
      if (header.data.size == 0) fail("perf record did not finish writing it: its header gives no data size");
      if (header.data.offset > INT64_MAX / 2 || header.data.size > INT64_MAX / 2)
        fail("its header is damaged");
      read_attributes(header);
      read_features(header);
      input_.seek(header.data.offset);
      end = header.data.offset + header.data.size;
    }
    for (uint64_t count = 1; input_.offset() < end && (end != UINT64_MAX || !input_.peek(1).empty());
         ++count) {
      read_record();
      if (count % 65536 == 0) replay_.report_progress(input_.progress());
    }
    if (records_.has_partial_record())
      fail("the file is cut short: it ends in the middle of a compressed record");
    records_.flush_all();
  }

 private:
  std::string_view read_section(const Section& section) {
    if (section.size > kLargestSection)
      fail("a section of {} bytes is beyond the limit of {}", section.size, kLargestSection);
    input_.seek(section.offset);
    return input_.read(section.size);
  }

  void read_attributes(const FileHeader& header) {
    const uint64_t each = header.attribute_bytes;
    if (each < PERF_ATTR_SIZE_VER0 + sizeof(Section) || each > kLargestAttribute)
      fail("its header is damaged");
    const std::string attributes(read_section(header.attributes));
    for (ByteReader in(attributes); in.left() > 0;) {
      const std::string_view attribute = in.take(each - sizeof(Section));
      records_.add_event_type(attribute, read_section(in.native<Section>()));
    }
  }

  void read_features(const FileHeader& header) {
    const std::string table(
        read_section({header.data.offset + header.data.size,
                      static_cast<uint64_t>(std::popcount(header.features)) * sizeof(Section)}));
    ByteReader in(table);
    for (uint64_t feature = 0; feature < 64; ++feature) {
      if ((header.features >> feature & 1U) == 0) continue;
      const auto section = in.native<Section>();
      if (feature == kTracingData || feature == kHostname || feature == kOsRelease || feature == kClockData) {
        use_feature(feature, read_section(section));
      } else if (!input_.compressed()) {
        input_.seek(section.offset + section.size);
      }
    }
  }

  void use_feature(uint64_t feature, std::string_view bytes) {
    ByteReader in(bytes);
    if (feature == kTracingData) {
      read_formats(in);
    } else if (feature == kHostname || feature == kOsRelease) {
      in.native<uint32_t>();
      (feature == kHostname ? replay_.host.name : replay_.host.release) = in.c_string().substr(0, 64);
    } else if (feature == kClockData) {
      in.take(2 * sizeof(uint32_t));
      const auto wall_ns = in.native<uint64_t>();
      replay_.wall_offset_ns = static_cast<int64_t>(wall_ns - in.native<uint64_t>());
    }
  }

  // The same layout as the start of a trace.dat.
  void read_formats(ByteReader& in) {
    const auto sized = [&] { return in.take(in.native<uint64_t>()); };
    if (in.take(10) != "\x17\x08\x44tracing") fail("the descriptions of its trace events are damaged");
    in.c_string();  // version
    in.take(2);     // byte order, and the size of a long
    replay_.set_page_size(in.native<uint32_t>());
    for (int header = 0; header < 2; ++header) {
      in.c_string();
      sized();
    }
    for (auto ftrace_events = in.native<uint32_t>(); ftrace_events > 0; --ftrace_events) sized();
    for (auto systems = in.native<uint32_t>(); systems > 0; --systems) {
      const std::string system(in.c_string().substr(0, 64));
      for (auto events = in.native<uint32_t>(); events > 0; --events) {
        if (const auto format = EventFormat::parse(system, sized())) replay_.learn(*format);
      }
    }
  }

  void read_record() {
    if (input_.peek(sizeof(perf_event_header)).size() < sizeof(perf_event_header))
      input_.read(sizeof(perf_event_header));
    const auto header = load<perf_event_header>(input_.peek(sizeof(perf_event_header)).data());
    if (header.size < sizeof header) fail("the record at byte {} is damaged", input_.offset());
    const std::string_view record = input_.read(header.size);
    ByteReader in(record.substr(sizeof header));
    if (header.type == kAttribute) {
      const std::string_view attribute =
          in.take(ByteReader(record.substr(std::min(record.size(), sizeof header + 4))).native<uint32_t>());
      records_.add_event_type(attribute, in.take(in.left()));
    } else if (header.type == kTracingDataFollows) {
      use_feature(kTracingData, read_section({input_.offset(), in.native<uint32_t>()}));
    } else if (header.type == kAuxDataFollows) {
      input_.seek(input_.offset() + std::min<uint64_t>(in.native<uint64_t>(), INT64_MAX / 2));
    } else if (header.type == kFeature) {
      const auto feature = in.native<uint64_t>();
      use_feature(feature, in.take(in.left()));
    } else {
      records_.add(record);
    }
  }

  Input& input_;
  TraceReplay& replay_;
  PerfRecords records_;
};

}  // namespace

void read_perf_data(Input& input, TraceReplay& replay) { PerfFile(input, replay).read(); }

}  // namespace kerntop
