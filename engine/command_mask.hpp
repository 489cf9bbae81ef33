#pragma once

#include <unordered_map>

#include "model/snapshot.hpp"

namespace kerntop {

// What becomes of command lines in all that is printed or stored.
enum class CommandLines { masked, whole, none };

// Applies that to every field named `command` in a series of frames.
class CommandMask {
 public:
  explicit CommandMask(CommandLines wanted) : wanted_(wanted) {}

  // What needs no change is shared with the frame that was given.
  FramePtr apply(const FramePtr& frame);

 private:
  using Labels = std::unordered_map<LabelPtr, LabelPtr>;

  SnapshotPtr apply(const SnapshotPtr& tab);
  LabelPtr apply(const LabelPtr& label);
  // Returns whether that changed them.
  bool apply(std::vector<Field>& fields) const;

  CommandLines wanted_;
  // A label is masked once for as long as it comes in each frame.
  Labels earlier_;
  Labels current_;
};

}  // namespace kerntop
