#include "findings/explanation.hpp"

#include "base/failure.hpp"
#include "base/text.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

class ExplanationWriter : public Writer {
 public:
  using Writer::Writer;

  [[nodiscard]] Takes takes() const override { return Takes::whole_run; }

  std::string render(const Frame& frame) override {
    const int32_t pid = preferences_.filter.pids.at(0);
    const LabelPtr process = find_process(frame, pid);
    if (!process) fail("nothing was seen of process {}", pid);
    std::string text;
    for (const Section& section : explanation(frame, process)) {
      text += (text.empty() ? "" : "\n") + printable(section.title) + "\n";
      for (const std::string& line : section.lines) text += "  " + printable(line) + "\n";
    }
    return text;
  }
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
