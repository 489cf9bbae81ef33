#include "base/text.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/resources/rounds.hpp"
#include "collectors/resources/survey.hpp"
#include "collectors/tabs/resources/tab.hpp"

namespace kerntop {
namespace {

class ResourcesCollector : public Collector {
 public:
  explicit ResourcesCollector(Kernel& kernel)
      : surveyor_(kernel), gaps_(kernel.part<ResourcePrograms>().gaps()) {}

  [[nodiscard]] int64_t patience_ns() const override { return 400 * kMillisecond; }
  void poll() override { surveyor_.keep_time(); }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    if (!gaps_.empty()) into.health().degrade(gaps_);
    surveyor_.keep_time();
    const std::shared_ptr<const Survey> survey =
        rounds_.take(std::max(pause_ns_, Rounds<Survey>::kShortestPauseNs));
    std::vector<std::string> blind = survey ? survey->blind : std::vector<std::string>();
    if (std::string trouble = rounds_.trouble(); !trouble.empty())
      blind.insert(blind.begin(), std::move(trouble));
    into.health().note = join(blind, "; ");
    if (!survey) return tick_ns;
    pause_ns_ = survey->pause_ns;
    for (const Concern& concern : survey->concerns) concern.add_to(into);
    return tick_ns;
  }

 private:
  Surveyor surveyor_;
  std::string gaps_;
  int64_t pause_ns_ = 0;
  Rounds<Survey> rounds_{"survey", [this](int64_t deadline_ns) { return surveyor_.survey(deadline_ns); }};
};

}  // namespace

std::unique_ptr<Collector> make_resources_collector(Kernel& kernel) {
  return std::make_unique<ResourcesCollector>(kernel);
}

}  // namespace kerntop
