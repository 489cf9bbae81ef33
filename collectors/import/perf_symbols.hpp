#pragma once

#include <span>

#include "collectors/stacks/symbols.hpp"
#include "model/snapshot.hpp"

namespace kerntop {

// Names the kernel's addresses in a perf.data, which has no symbols of its own. It takes the running kernel's
// if the file is from this machine and release, and otherwise gives offsets.
class PerfSymbols {
 public:
  // Where the kernel's code began when the file was recorded.
  void set_text_address(uint64_t address) { recorded_text_ = address; }
  std::vector<std::string> name(const Host& recorded, std::span<const uint64_t> addresses);
  [[nodiscard]] bool gives_offsets() const { return tried_ && !symbols_; }

 private:
  void load(const Host& recorded);

  uint64_t recorded_text_ = 0;
  uint64_t running_text_ = 0;
  bool tried_ = false;
  std::optional<Symbols> symbols_;
};

}  // namespace kerntop
