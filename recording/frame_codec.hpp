#pragma once

#include "base/flat_map.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

class ByteReader;

// The format version that this release writes. It reads every earlier one too.
constexpr uint32_t kRecordingVersion = 2;
constexpr size_t kMostTabs = 32;  // in a frame

// Turns the frames of one chunk into bytes; see docs/recording-format.md. A spec or a label is written
// once, so frames must be decoded in order, by one decoder.
class FrameEncoder {
 public:
  std::string encode(const Frame& frame);
  // How many labels the chunk has defined, and so keeps alive.
  [[nodiscard]] size_t labels() const;

 private:
  struct Tab {
    SpecPtr spec;
    std::vector<LabelPtr> labels;
    FlatMap<uint32_t> ids;  // by the label's address
  };

  static std::string encode_tab(Tab& tab, const Snapshot& snapshot);

  std::vector<Tab> tabs_;
};

class FrameDecoder {
 public:
  // `known` are this release's own specs. Given a tab's id, decodes only that tab.
  explicit FrameDecoder(std::vector<SpecPtr> known, uint32_t version = kRecordingVersion,
                        std::string only_tab = {})
      : known_(std::move(known)), version_(version), only_tab_(std::move(only_tab)) {}

  // Throws Failure. With `skim`, only learns the frame's specs and labels, and returns it without tabs.
  FramePtr decode(std::string_view bytes, bool skim = false);

 private:
  struct Tab {
    SpecPtr spec;
    std::vector<LabelPtr> labels;
  };

  SnapshotPtr decode_facts(const Tab& tab, ByteReader& in) const;
  Value decode_value(ByteReader& in, int64_t interval_ns) const;

  std::vector<SpecPtr> known_;
  uint32_t version_;
  std::string only_tab_;
  std::vector<Tab> tabs_;
};

}  // namespace kerntop
