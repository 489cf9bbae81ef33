#pragma once

#include <functional>

#include "model/frame_store.hpp"
#include "model/view.hpp"

namespace kerntop {

struct TuiSettings {
  Preferences preferences;
  std::string first_tab;
  bool from_start = false;  // open at the first frame, not the latest
  bool hides_machine = false;
  int64_t interval_ns = 0;  // 0 for a file

  // Stores these as the defaults, and says where. It may block, and throws Failure.
  std::function<std::string(const TuiSettings&)> save;
  // The index of the frame at a typed time. Throws UsageError.
  std::function<size_t(const std::string& time, const std::vector<FrameSummary>& frames)> find_frame;
  // What a filter needs to match typed users, some of which it may know only by their uids.
  std::function<std::string(const std::string& typed)> find_users;
};

}  // namespace kerntop
