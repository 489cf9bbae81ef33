#include <array>
#include <functional>

#include "base/text.hpp"
#include "base/units.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

// What tells rows of the same name apart. These columns follow the measures.
struct Identity {
  Kind kind;
  const char* field;
};
constexpr std::array<Identity, 6> kIdentities{{{Kind::process, "pid"},
                                               {Kind::thread, "tid"},
                                               {Kind::path, "device"},
                                               {Kind::path, "inode"},
                                               {Kind::address, "address"},
                                               {Kind::stack, "frames"}}};

// The field's name, or with the level's before it where that alone would be ambiguous.
std::string identity_title(const TabSpec& spec, const Dimension& level, const std::string& field) {
  const bool is_task = level.kind == Kind::process || level.kind == Kind::thread;
  const bool ambiguous =
      is_task ? level.id != kProcess && level.id != kThread : spec.dimension(field).has_value();
  return ambiguous ? level.id + "_" + field : field;
}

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

  [[nodiscard]] std::string preamble() const override { return header_; }

  std::string render(const Frame& frame) override {
    const std::vector<SnapshotPtr> shown = shown_tabs(frame);
    if (shown.empty()) return {};
    // The header stands for every frame, also those that another release appended.
    if (!spec_) spec_ = shown[0]->spec;
    View view(shown[0]->spec->same_columns(*spec_) ? shown[0] : recast(*shown[0], spec_), flat_query(*spec_));
    if (header_.empty()) header_ = header(view);
    std::string text;
    const std::string start = format_utc(frame.time_ns) + "," + std::to_string(view.snapshot().interval_ns);
    for_each_leaf(view, [&](const std::vector<View::Row>& path) {
      text += start;
      for (const Column& column : columns_) text += "," + column(view, path);
      text += "\r\n";
    });
    return text;
  }

 private:
  using Path = std::vector<View::Row>;
  using Column = std::function<std::string(View&, const Path&)>;

  std::string header(const View& first) {
    const TabSpec& spec = *spec_;
    const std::vector<size_t>& levels = first.query().levels;
    std::string text = "time,interval_ns";
    const auto add = [&](const std::string& title, Column column) {
      text += "," + title;
      columns_.push_back(std::move(column));
    };
    const auto add_measure = [&](size_t measure) {
      add(spec.measures[measure].id, [measure](View& view, const Path& path) {
        const Value value = view.value(path.back(), measure);
        return value == kUnknown ? "" : std::to_string(value);
      });
    };
    for (size_t level = 0; level < levels.size(); ++level) {
      add(spec.dimensions[levels[level]].id, [level](View& view, const Path& path) {
        return cell(view.label(path[std::min(level, path.size() - 1)]).name);
      });
    }
    const std::vector<std::string>& late = spec.presentation.late_measures;
    for (size_t measure = 0; measure < spec.measures.size(); ++measure) {
      if (std::count(late.begin(), late.end(), spec.measures[measure].id) == 0) add_measure(measure);
    }
    for (const Identity& identity : kIdentities) {
      for (size_t dimension = 0; dimension < spec.dimensions.size(); ++dimension) {
        const auto level =
            static_cast<size_t>(std::find(levels.begin(), levels.end(), dimension) - levels.begin());
        if (level == levels.size() || spec.dimensions[dimension].kind != identity.kind) continue;
        add(identity_title(spec, spec.dimensions[dimension], identity.field),
            [=](View& view, const Path& path) {
              return level < path.size() ? identity_cell(view.label(path[level]), identity.field) : "";
            });
      }
    }
    for (const std::string& id : late) {
      if (const auto measure = spec.measure(id)) add_measure(*measure);
    }
    return text + "\r\n";
  }

  SpecPtr spec_;
  std::string header_;
  std::vector<Column> columns_;
};

}  // namespace

std::unique_ptr<Writer> make_csv_writer(const Preferences& preferences) {
  return std::make_unique<CsvWriter>(preferences);
}

}  // namespace kerntop
