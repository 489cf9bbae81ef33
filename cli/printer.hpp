#pragma once

#include <set>

#include "cli/options.hpp"
#include "cli/output.hpp"
#include "model/totals.hpp"
#include "writers/writer.hpp"

namespace kerntop {

// Prints frames in the chosen format: the chosen tabs, added up if need be. Throws Failure or OutputClosed.
class Printer {
 public:
  Printer(const Options& options, Preferences preferences);

  // Returns false once --iterations frames have been taken.
  bool add(const Frame& frame);
  void add_faults(const std::vector<FaultEvent>& events, int64_t lost);
  void finish();

 private:
  void warn_of_gaps(const Frame& frame);

  const Options& options_;
  Preferences preferences_;
  Output output_;
  std::unique_ptr<Writer> writer_;
  Totals totals_;
  std::set<std::string> warnings_;
  int64_t frames_ = 0;
  bool began_following_ = false;
};

}  // namespace kerntop
