#include "findings/explanation.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "model/totals.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

class ExplanationWriter : public Writer {
 public:
  using Writer::Writer;

  // It keeps the totals itself, so that rules can look back over the intervals.
  [[nodiscard]] Takes takes() const override { return Takes::intervals; }

  std::string render(const Frame& frame) override {
    totals_.add(frame);
    past_.add(frame);
    return {};
  }

  std::string postscript() override {
    if (totals_.empty()) return {};
    const Frame frame = totals_.peek();
    const std::vector<int32_t>& pids = preferences_.filter.pids;
    const LabelPtr process = pids.empty() ? nullptr : find_process(frame, pids[0]);
    if (!pids.empty() && !process) fail("nothing was seen of process {}", pids[0]);
    std::string text;
    for (const Section& section : process ? explanation(frame, process, pids, past_)
                                          : machine_explanation(frame, preferences_.filter, past_)) {
      text += (text.empty() ? "" : "\n") + printable(section.title) + "\n";
      for (const std::string& line : section.lines) text += "  " + printable(line) + "\n";
    }
    return text;
  }

 private:
  Totals totals_;
  Past past_;
};

}  // namespace

const Format& explanation_format() {
  static const Format format{.name = "explanation",
                             .make = [](const Preferences& preferences) -> std::unique_ptr<Writer> {
                               return std::make_unique<ExplanationWriter>(preferences);
                             },
                             .shows_commands = true};
  return format;
}

}  // namespace kerntop
