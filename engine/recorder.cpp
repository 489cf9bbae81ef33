#include "engine/recorder.hpp"

#include "recording/record_layout.hpp"

namespace kerntop {

void Recorder::add(const FramePtr& frame) {
  const FramePtr kept = without_explaining_tabs(frame);
  const bool resumes = !std::exchange(begun_, true);
  const auto record = [&] {
    PackedFrame packed = packer_.pack(*kept);
    packed.summary.resumes = resumes;
    return encode_record(packed);
  };
  while (!file_->write(record())) packer_.restart();
}

}  // namespace kerntop
