#pragma once

#include "base/destination.hpp"
#include "engine/command_mask.hpp"
#include "engine/sink.hpp"
#include "recording/packing.hpp"

namespace kerntop {

// The sink of --record. After a frame that could not be written, it may be given the next.
class Recorder : public Sink {
 public:
  Recorder(std::unique_ptr<Destination> file, CommandLines commands)
      : file_(std::move(file)), mask_(commands) {}

  void add(const FramePtr& frame) override;
  // Throws Failure if frames are missing.
  void finish() override;
  [[nodiscard]] int64_t blocked_since_ns() const override { return file_->blocked_since_ns(); }

 private:
  std::unique_ptr<Destination> file_;
  CommandMask mask_;
  FramePacker packer_{FramePacker::Effort::thorough};
  bool resumes_ = true;
  int64_t missing_ns_ = 0;
  std::string why_missing_;
};

}  // namespace kerntop
