// Adds the parts of the machine's memory to the tab. They need no trace buffer, so they stand when the pages
// cannot be traced.
#include "collectors/resources/memory_map.hpp"
#include "collectors/resources/rounds.hpp"
#include "collectors/tabs/memory/tab.hpp"

namespace kerntop {
namespace {

class PartsCollector : public Collector {
 public:
  PartsCollector(Kernel& kernel, std::unique_ptr<Collector> pages, std::string why_no_pages)
      : pages_(std::move(pages)), why_no_pages_(std::move(why_no_pages)), map_(kernel) {}

  [[nodiscard]] int wake_fd() const override { return pages_ ? pages_->wake_fd() : -1; }
  [[nodiscard]] int64_t patience_ns() const override { return pages_ ? pages_->patience_ns() : -1; }
  void poll() override {
    if (pages_) pages_->poll();
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    const int64_t reached_ns = pages_ ? pages_->take(tick_ns, into) : tick_ns;
    if (!why_no_pages_.empty()) into.health().degrade("only the parts of memory are shown: " + why_no_pages_);
    const auto shares = rounds_.take();
    if (const std::string trouble = rounds_.trouble(); !trouble.empty())
      into.health().degrade("the parts of memory: " + trouble);
    if (!shares) return reached_ns;
    for (const MemoryShare& share : *shares) {
      into.add(
          share.task,
          {{"part", named_label(std::string(MemoryParts::kIds.at(share.part)))}, {"holder", share.holder}},
          {{"used_bytes", share.bytes}});
    }
    return reached_ns;
  }

 private:
  std::unique_ptr<Collector> pages_;
  std::string why_no_pages_;
  MemoryMap map_;
  Rounds<std::vector<MemoryShare>> rounds_{"parts",
                                           [this](int64_t deadline_ns) { return map_.survey(deadline_ns); }};
};

}  // namespace

std::unique_ptr<Collector> with_memory_parts(Kernel& kernel, std::unique_ptr<Collector> pages,
                                             std::string why_no_pages) {
  return std::make_unique<PartsCollector>(kernel, std::move(pages), std::move(why_no_pages));
}

}  // namespace kerntop
