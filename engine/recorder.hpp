#pragma once

#include "base/destination.hpp"
#include "engine/sink.hpp"
#include "recording/packing.hpp"

namespace kerntop {

// The sink of --record.
class Recorder : public Sink {
 public:
  explicit Recorder(std::unique_ptr<Destination> file) : file_(std::move(file)) {}

  void add(const FramePtr& frame) override;
  [[nodiscard]] int64_t blocked_since_ns() const override { return file_->blocked_since_ns(); }

 private:
  std::unique_ptr<Destination> file_;
  FramePacker packer_{FramePacker::Effort::thorough};
  bool begun_ = false;
};

}  // namespace kerntop
