#pragma once

#include <functional>
#include <span>

#include "base/flat_map.hpp"
#include "model/label.hpp"

namespace kerntop {

// Turns the kernel stacks of allocations into labels.
class AllocationSites {
 public:
  static constexpr size_t kMostFrames = 32;
  // Names return addresses. Both lists have the innermost first.
  using Namer = std::function<std::vector<std::string>(std::span<const uint64_t>)>;

  explicit AllocationSites(Namer namer) : namer_(std::move(namer)) {}

  // It is named for the first function that is no part of the tracer or the page allocator. Null without
  // frames.
  LabelPtr label(std::span<const uint64_t> addresses);
  // A module's addresses may have gone to another.
  void forget() { labels_.clear(); }

 private:
  Namer namer_;
  FlatMap<LabelPtr> labels_;
};

}  // namespace kerntop
