#pragma once

#include <set>

#include "base/destination.hpp"
#include "cli/follow.hpp"
#include "cli/options.hpp"
#include "engine/command_mask.hpp"
#include "engine/sink.hpp"
#include "model/totals.hpp"

namespace kerntop {

// Prints frames in the chosen format: the chosen tabs, added up if need be. What it could not write goes
// before the next frame.
class Printer : public Sink {
 public:
  Printer(Options options, const Preferences& preferences, std::unique_ptr<Destination> output);

  // The run's troubles are told by a TroubleLog.
  void keep_quiet_about_troubles() { tells_troubles_ = false; }

  void add(const FramePtr& given) override;
  void show(const RunStatus& status) override;
  [[nodiscard]] int wake_fd() const override { return followed_ ? followed_->ready.fd() : -1; }
  void serve() override;
  void finish() override;
  [[nodiscard]] int64_t blocked_since_ns() const override { return output_->blocked_since_ns(); }

 private:
  void print(std::string text);
  void keep_unwritten(std::string text);
  void warn_once(const std::string& warning);
  void warn_of_gaps(const Frame& frame);
  void rub_out_progress();

  Options options_;
  std::shared_ptr<FaultStream> followed_;
  std::unique_ptr<Destination> output_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<FollowWriter> follow_writer_;  // in its place, with --follow
  CommandMask mask_;
  // A live run has no end, and a fork storm would go on adding facts for ten minutes and more.
  Totals totals_{options_.input.empty() ? Totals::Size::small : Totals::Size::full};
  std::set<std::string> warnings_;
  bool begun_;
  bool tells_troubles_ = true;
  std::string unwritten_;
  bool has_gap_ = false;
  size_t progress_width_ = 0;
};

// Tells a run's troubles on standard error, where its printer may be the one that is held up.
class TroubleLog : public Sink {
 public:
  void add(const FramePtr& /*frame*/) override {}
  void show(const RunStatus& status) override;
};

}  // namespace kerntop
