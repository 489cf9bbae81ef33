#pragma once

#include <set>

#include "base/destination.hpp"
#include "cli/follow.hpp"
#include "cli/options.hpp"
#include "engine/sink.hpp"
#include "model/totals.hpp"

namespace kerntop {

// Prints frames in the chosen format: the chosen tabs, added up if need be.
class Printer : public Sink {
 public:
  Printer(Options options, const Preferences& preferences, std::unique_ptr<Destination> output);

  void add(const FramePtr& frame) override;
  void show(const RunStatus& status) override;
  [[nodiscard]] int wake_fd() const override { return followed_ ? followed_->ready.fd() : -1; }
  void serve() override;
  void finish() override;
  [[nodiscard]] int64_t blocked_since_ns() const override { return output_->blocked_since_ns(); }

 private:
  void print(const std::string& text);
  void warn_once(const std::string& warning);
  void warn_of_gaps(const Frame& frame);
  void rub_out_progress();

  Options options_;
  std::shared_ptr<FaultStream> followed_;
  std::unique_ptr<Destination> output_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<FollowWriter> follow_writer_;  // in its place, with --follow
  Totals totals_;
  std::set<std::string> warnings_;
  bool begun_ = false;
  size_t progress_width_ = 0;
};

}  // namespace kerntop
