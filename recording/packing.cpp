#include "recording/packing.hpp"

#include <zstd.h>

#include "base/failure.hpp"

namespace kerntop {

FramePacker::FramePacker(Effort effort) : context_(ZSTD_createCCtx()) {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, effort == Effort::light ? 1 : 3);
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, 19);
}

void FramePacker::release(ZSTD_CCtx_s* context) { ZSTD_freeCCtx(context); }

PackedFrame FramePacker::pack(const Frame& frame) {
  // Large or churning frames close a chunk early, which bounds the cost of a seek and the labels kept alive.
  constexpr size_t kLargestChunk = 24 << 20U;
  constexpr size_t kMostNewLabels = 20'000;
  if (position_ == kChunkFrames || chunk_bytes_ > kLargestChunk ||
      encoder_.labels() > first_labels_ + kMostNewLabels)
    position_ = 0;
  if (position_ == 0) {
    encoder_ = {};
    ZSTD_CCtx_reset(context_.get(), ZSTD_reset_session_only);
    chunk_ = static_cast<uint32_t>(mix(chunk_, static_cast<uint64_t>(frame.time_ns)));
    chunk_bytes_ = 0;
  }
  const std::string raw = encoder_.encode(frame);
  if (raw.size() > PackedFrame::kLargestBytes) fail("a frame of {} bytes is too large to store", raw.size());
  if (position_ == 0) first_labels_ = encoder_.labels();
  chunk_bytes_ += raw.size();

  PackedFrame packed{
      {frame.time_ns, frame.interval_ns, {}}, chunk_, position_++, static_cast<uint32_t>(raw.size()), {}};
  for (const SnapshotPtr& tab : frame.tabs) packed.summary.totals.push_back(tab->total());
  packed.summary.has_events = !frame.events().empty();
  ZSTD_inBuffer input{raw.data(), raw.size(), 0};
  std::array<char, 32768> block{};
  for (size_t unflushed = 1; unflushed != 0;) {
    ZSTD_outBuffer output{block.data(), block.size(), 0};
    unflushed = ZSTD_compressStream2(context_.get(), &output, &input, ZSTD_e_flush);
    if (ZSTD_isError(unflushed) != 0) fail("cannot compress a frame: {}", ZSTD_getErrorName(unflushed));
    packed.payload.append(block.data(), output.pos);
  }
  packed.payload.shrink_to_fit();
  return packed;
}

FramePtr Archive::unpack(size_t index, const std::string& only_tab) {
  // A cursor that meets damage is not put back.
  std::optional<Cursor>& kept = cursors_.at(only_tab.empty() ? 0 : 1);
  std::optional<Cursor> cursor = std::exchange(kept, std::nullopt);
  const size_t chunk_start = index - position(index);
  if (!cursor || cursor->tab != only_tab || cursor->next <= chunk_start || cursor->next > index) {
    cursor.emplace(Cursor{only_tab, chunk_start, {}, {}});
  }
  FramePtr frame;
  std::string raw;
  for (; cursor->next <= index; ++cursor->next) {
    const PackedFrame packed = fetch(cursor->next);
    std::string_view payload = packed.payload;
    raw.clear();
    // The size that the frame claims is allocated only as its data bears it out.
    while (raw.size() <= packed.raw_bytes &&
           cursor->inflater.inflate(payload, raw,
                                    std::min<size_t>(packed.raw_bytes + 1 - raw.size(), 1 << 20U))) {
    }
    if (raw.size() != packed.raw_bytes) fail("a frame is not the size that its header gives");
    if (!cursor->decoder) cursor->decoder.emplace(known_, packed.version, only_tab);
    frame = cursor->decoder->decode(raw, cursor->next != index);
  }
  kept = std::move(cursor);
  return frame;
}

}  // namespace kerntop
