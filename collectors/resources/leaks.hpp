#pragma once

#include "collectors/machine/kernel_holders.hpp"
#include "collectors/resources/hot_spots.hpp"
#include "collectors/resources/memory_pools.hpp"

namespace kerntop {

// Finds steady growth towards a limit, and who it is that grows.
class Leaks {
 public:
  explicit Leaks(Kernel& kernel) : first_touches_(kernel, HotSpots::Of::page_faults) {}

  // The holdings that grow. Call it first in each round.
  std::vector<std::pair<const MemoryHolding*, Growth>> follow(const Round& round,
                                                              const std::vector<MemoryHolding>& holdings);
  void raise(Round& round, const std::map<uint64_t, Pool>& pools,
             const std::vector<std::pair<const MemoryHolding*, Growth>>& growing);

 private:
  struct Followed {
    Value bytes = 0;
    int64_t time_ns = 0;
    int64_t first_ns = 0;
    int64_t seen_ns = 0;
    Trend trend;  // empty while it does not grow
  };
  // Which slab cache, or which user of vmalloc, grows.
  struct KernelGrower {
    std::map<std::string, Value> first;
    NamedBytes largest;  // with what it has gained since
    int64_t first_ns = 0;
    int64_t next_ns = 0;
    int64_t span_ns = 0;
  };

  void raise_held(Round& round, const Pool& pool, const MemoryHolding& holding, const Growth& growth);
  void raise_unowned(Round& round, const Pool& pool, std::string_view form, const Growth& growth);
  std::string kernel_grower(std::string_view form, const Growth& growth);
  void explain(Round& round, const std::vector<std::pair<const MemoryHolding*, Growth>>& growing);

  FlatMap<Followed> followed_;
  FlatMap<Trend> form_trends_;
  std::map<std::string_view, KernelGrower> kernel_growers_;
  HotSpots first_touches_;
};

}  // namespace kerntop
