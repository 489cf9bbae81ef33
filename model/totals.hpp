#pragma once

#include "model/builder.hpp"

namespace kerntop {

// Running totals over frames with the same tabs.
class Totals {
 public:
  // `small` totals keep a fifth as many facts apart in the tabs whose facts are heavy. Once more tasks have
  // exited than another tab has room for, every tab keeps a fifth of what it did.
  enum class Size { full, small };
  explicit Totals(Size size = Size::full) : size_(size) {}

  void add(const Frame& frame);
  // The totals so far, as a frame that ends with the last one added.
  [[nodiscard]] FramePtr frame() const;
  // The same without a copy of the facts. It is valid only until the next add().
  [[nodiscard]] Frame peek() const;
  [[nodiscard]] bool empty() const { return tabs_.empty(); }

 private:
  void level_off();

  Size size_;
  bool is_level_ = false;
  Frame sum_;
  std::vector<SnapshotBuilder> tabs_;
};

}  // namespace kerntop
