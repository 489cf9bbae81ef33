#include <map>

#include "base/text.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

std::string step(const std::string& raw) {
  std::string text;
  for (const char letter : printable(raw)) text += letter == ';' ? "\\x3b" : std::string(1, letter);
  return text;
}

// One line for each leaf: its levels, with a stack spread out from its outermost frame, and the sort measure.
class FoldedWriter : public Writer {
 public:
  using Writer::Writer;

  [[nodiscard]] Takes takes() const override { return Takes::whole_run; }

  std::string render(const Frame& frame) override {
    const std::vector<SnapshotPtr> shown = shown_tabs(frame);
    if (shown.empty()) return {};
    if (preferences_.group_by.empty()) preferences_.group_by = shown[0]->spec->presentation.folded_levels;
    View view = view_of(shown[0]);
    std::map<std::string, Value> lines;
    for_each_leaf(view, [&](const std::vector<View::Row>& path) {
      std::vector<std::string> steps;
      for (const View::Row row : path) {
        const Label& label = view.label(row);
        const auto* frames = view.dimension(row).kind == Kind::stack
                                 ? label.field<std::vector<std::string>>("frames")
                                 : nullptr;
        if (frames != nullptr && !frames->empty()) {
          std::transform(frames->rbegin(), frames->rend(), std::back_inserter(steps), step);
        } else if (label.key != none_label()->key || steps.empty()) {
          steps.push_back(step(label.name));
        }
      }
      Value& sum = lines[join(steps, ";")];
      sum = saturating_sum(sum, std::max<Value>(view.value(path.back(), view.query().sort), 0));
    });
    std::string text;
    for (const auto& [stack, value] : lines) {
      if (value > 0) text += stack + " " + std::to_string(value) + "\n";
    }
    return text;
  }
};

}  // namespace

std::unique_ptr<Writer> make_folded_writer(const Preferences& preferences) {
  return std::make_unique<FoldedWriter>(preferences);
}

}  // namespace kerntop
