#pragma once

#include "collectors/capture.hpp"
#include "writers/writer.hpp"

namespace kerntop {

// The lines of --follow, which are single major faults, not frames.
class FollowWriter {
 public:
  FollowWriter() = default;
  FollowWriter(const FollowWriter&) = delete;
  FollowWriter& operator=(const FollowWriter&) = delete;
  virtual ~FollowWriter() = default;

  [[nodiscard]] virtual std::string preamble() const { return {}; }
  virtual std::string render_event(const FaultEvent& event) = 0;
  virtual std::string render_lost(int64_t time_ns, int64_t lost) = 0;
};

std::unique_ptr<FollowWriter> make_follow_writer(const Preferences& preferences, const Format& format);

}  // namespace kerntop
