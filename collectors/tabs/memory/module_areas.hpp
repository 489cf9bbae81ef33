#pragma once

#include "collectors/tabs/memory/ledger.hpp"

namespace kerntop {

// Finds the vmalloc areas that modules take as they load, which page events mostly miss, by comparing
// readings of /proc/vmallocinfo.
class ModuleAreas {
 public:
  // Returns the bytes that each module's account has now, including those that have just dropped to 0.
  // `image_bytes` gives the size of a loaded module's own code and data, or 0 if it is not loaded.
  std::vector<std::pair<uint32_t, Value>> update(std::string_view vmallocinfo, int64_t read_ns,
                                                 int64_t page_size,
                                                 const std::vector<MemoryLedger::Load>& loads,
                                                 Value (*image_bytes)(const std::string& module));
  [[nodiscard]] bool follows_any() const { return !modules_.empty(); }

 private:
  struct Area {
    int64_t first_seen_ns = 0;
    uint32_t account = 0;
  };

  FlatMap<Area> areas_;
  std::vector<MemoryLedger::Load> modules_;
};

}  // namespace kerntop
