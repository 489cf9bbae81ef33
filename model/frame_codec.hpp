#pragma once

#include "model/flat_map.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

class ByteReader;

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
  // Given a tab's id, decodes only that tab.
  explicit FrameDecoder(std::string only_tab = {}) : only_tab_(std::move(only_tab)) {}

  // Throws Failure. With `skim`, only learns the frame's specs and labels, and returns it without tabs.
  FramePtr decode(std::string_view bytes, bool skim = false);

 private:
  struct Tab {
    SpecPtr spec;
    std::vector<LabelPtr> labels;
  };

  static SnapshotPtr decode_facts(const Tab& tab, ByteReader& in);

  std::string only_tab_;
  std::vector<Tab> tabs_;
};

}  // namespace kerntop
