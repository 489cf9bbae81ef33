#pragma once

#include "base/input.hpp"
#include "model/frame_store.hpp"
#include "recording/frame_codec.hpp"

struct ZSTD_CCtx_s;

namespace kerntop {

// A compressed frame. It can be unpacked only after those before it in its chunk.
struct PackedFrame {
  static constexpr uint32_t kLargestBytes = 256 << 20U;

  FrameSummary summary;
  uint32_t chunk = 0;     // the same for all frames of a chunk
  uint32_t position = 0;  // in the chunk
  uint32_t raw_bytes = 0;
  std::string payload;
  uint32_t version = kRecordingVersion;
};

class FramePacker {
 public:
  static constexpr uint32_t kChunkFrames = 60;

  // `thorough` packs a fourteenth tighter, for most of a MiB more of memory.
  enum class Effort { light, thorough };

  explicit FramePacker(Effort effort = Effort::light);
  PackedFrame pack(const Frame& frame);
  // Makes the next frame the first of a chunk.
  void restart() { position_ = 0; }

 private:
  static void release(ZSTD_CCtx_s* context);

  Owned<ZSTD_CCtx_s, release> context_;
  FrameEncoder encoder_;
  uint32_t chunk_ = 0;
  uint32_t position_ = 0;
  size_t chunk_bytes_ = 0;
  size_t first_labels_ = 0;
};

// Packed frames that can be asked for in any order.
class Archive {
 public:
  // `known` are this release's own specs.
  explicit Archive(std::vector<SpecPtr> known) : known_(std::move(known)) {}
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  virtual ~Archive() = default;

  // Throws Failure if the frame, or one before it in its chunk, is damaged. Going forward is fastest.
  FramePtr unpack(size_t index, const std::string& only_tab);

 protected:
  [[nodiscard]] virtual uint32_t position(size_t index) const = 0;
  // Throws Failure.
  virtual PackedFrame fetch(size_t index) = 0;

 private:
  struct Cursor {
    std::string tab;
    size_t next;
    Inflater inflater;
    std::optional<FrameDecoder> decoder;
  };

  std::vector<SpecPtr> known_;
  // One for whole frames and one for single tabs, so that neither sets the other back.
  std::array<std::optional<Cursor>, 2> cursors_;
};

}  // namespace kerntop
