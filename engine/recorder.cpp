#include "engine/recorder.hpp"

#include "base/failure.hpp"
#include "recording/record_layout.hpp"

namespace kerntop {

void Recorder::add(const FramePtr& frame) {
  const FramePtr kept = mask_.apply(without_explaining_tabs(frame));
  const auto record = [&] {
    PackedFrame packed = packer_.pack(*kept);
    packed.summary.resumes = resumes_;
    return encode_record(packed);
  };
  try {
    while (!file_->write(record())) packer_.restart();
    resumes_ = false;
  } catch (const Failure& failure) {
    // The next frame must not be packed as a change from this one.
    packer_.restart();
    resumes_ = true;
    missing_ns_ = saturating_sum(missing_ns_, frame->interval_ns);
    why_missing_ = failure.what();
    throw;
  }
}

void Recorder::finish() {
  if (!why_missing_.empty()) fail("the recording lacks {}: {}", format_duration(missing_ns_), why_missing_);
}

}  // namespace kerntop
