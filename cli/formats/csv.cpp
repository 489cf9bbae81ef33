#include <array>

#include "cli/formats/writer.hpp"
#include "model/text.hpp"
#include "model/units.hpp"

namespace kerntop {
namespace {

// What tells rows of the same name apart. These columns follow the measures.
struct Identity {
  const char* level;
  const char* column;
  const char* field;
};
constexpr std::array<Identity, 7> kIdentities{{{"process", "pid", "pid"},
                                               {"thread", "tid", "tid"},
                                               {"owner", "owner_tid", "tid"},
                                               {"file", "device", "device"},
                                               {"file", "inode", "inode"},
                                               {"lock", "address", "address"},
                                               {"stack", "frames", "frames"}}};

std::string cell(const std::string& raw) {
  std::string text = printable(raw);
  // A spreadsheet would run these as formulas, also after spaces.
  if (const size_t first = text.find_first_not_of(' ');
      first != std::string::npos && std::string_view("=+-@").find(text[first]) != std::string::npos)
    text.insert(0, "'");
  if (text.find_first_of(",;\"") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

std::string identity_cell(const Label& label, std::string_view field) {
  if (field == "pid" || field == "tid")
    return label.pid == 0 ? "" : std::to_string(field == "pid" ? label.pid : label.tid);
  if (const auto* frames = label.field<std::vector<std::string>>(field)) return cell(join(*frames, " < "));
  const auto* text = label.field<std::string>(field);
  return text != nullptr ? cell(*text) : "";
}

class CsvWriter : public Writer {
 public:
  using Writer::Writer;

  std::string render(const Frame& frame) override {
    if (frame.tabs.empty()) return {};
    View view = view_of(frame.tabs[0]);
    std::string text = levels_.empty() ? header(view) : "";
    const std::string start = format_utc(frame.time_ns) + "," + std::to_string(view.snapshot().interval_ns);
    for_each_leaf(view, [&](const std::vector<View::Row>& path) {
      text += start;
      for (size_t level = 0; level < levels_.size(); ++level)
        text += "," + cell(view.label(path[std::min(level, path.size() - 1)]).name);
      for (const std::string& id : measures_) {
        const auto measure = view.spec().measure(id);
        const Value value = measure ? view.value(path.back(), *measure) : kUnknown;
        text += value == kUnknown ? "," : "," + std::to_string(value);
      }
      for (const auto& [level, field] : identities_)
        text += "," + (level < path.size() ? identity_cell(view.label(path[level]), field) : "");
      text += "\r\n";
    });
    return text;
  }

 private:
  std::string header(const View& view) {
    for (const size_t dimension : view.query().levels) levels_.push_back(view.spec().dimensions[dimension]);
    for (const Measure& measure : view.spec().measures) measures_.push_back(measure.id);
    std::string text = "time,interval_ns," + join(levels_, ",") + "," + join(measures_, ",");
    for (const Identity& identity : kIdentities) {
      const auto level = std::find(levels_.begin(), levels_.end(), identity.level);
      if (level == levels_.end()) continue;
      identities_.emplace_back(level - levels_.begin(), identity.field);
      text.append(",").append(identity.column);
    }
    return text + "\r\n";
  }

  std::vector<std::string> levels_;
  std::vector<std::string> measures_;
  std::vector<std::pair<size_t, const char*>> identities_;
};

}  // namespace

std::unique_ptr<Writer> make_csv_writer(const Preferences& preferences) {
  return std::make_unique<CsvWriter>(preferences);
}

}  // namespace kerntop
