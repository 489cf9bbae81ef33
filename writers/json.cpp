#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "writers/json_text.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

// Fields named "GROUP__NAME" become the members of one object.
void write_nested(JsonText& out, const std::vector<Field>& fields) {
  std::map<std::string, std::vector<Field>> groups;
  for (const Field& field : fields) {
    const size_t joint = field.name.find("__");
    const bool nested = joint != std::string::npos;
    groups[nested ? field.name.substr(0, joint) : ""].push_back(
        {nested ? field.name.substr(joint + 2) : field.name, field.value});
  }
  for (const auto& [group, members] : groups) {
    if (!group.empty()) out.key(group).open('{');
    out.fields(members);
    if (!group.empty()) out.close('}');
  }
}

// Frames from trace files and early recordings have neither.
void write_machine_and_events(JsonText& out, const Frame& frame) {
  if (!frame.machine.empty()) {
    out.key("machine").open('{');
    write_nested(out, frame.machine);
    out.close('}');
  }
  const std::vector<Event> events = frame.events();
  if (frame.machine.empty() && events.empty()) return;
  out.key("events").open('[');
  for (const Event& event : events) {
    out.open('{');
    out.key("kind")(event.kind);
    out.key("time")(format_utc(event.time_ns));
    out.key("text")(event.sentence);
    out.fields(event.fields);
    out.close('}');
  }
  out.close(']');
}

void write_party(JsonText& out, const Party& party) {
  out.open('{');
  out.key("type")(std::string(culprit_type_name(party.type)));
  out.key("name")(party.name);
  if (party.pid != 0) out.key("pid").id(party.pid);
  if (!party.cgroup.empty()) out.key("cgroup")(party.cgroup);
  if (!party.container.empty()) out.key("container")(party.container);
  out.close('}');
}

void write_finding(JsonText& out, const Finding& finding) {
  out.open('{');
  out.key("id")(fmt::format("{:016x}", finding.id));
  out.key("kind")(std::string(name_of(finding.kind)));
  out.key("severity")(std::string(name_of(finding.severity())));
  out.key("sentence")(finding.sentence);
  out.key("since")(format_utc(finding.since_ns));
  out.key("lost_ns").measure(finding.lost_ns);
  out.key("certain")(finding.certain);
  out.key("victims").open('[');
  for (const Party& victim : finding.victims) write_party(out, victim);
  out.close(']');
  write_party(out.key("culprit"), finding.culprit);
  finding.confirm.empty() ? out.key("confirm")(std::monostate()) : out.key("confirm")(finding.confirm);
  out.key("evidence")(finding.evidence);
  out.close('}');
}

void write_report(JsonText& out, const Report& report) {
  if (!report.headline.empty()) out.key("headline")(report.headline);
  out.key("findings").open('[');
  for (const Finding& finding : report.findings) write_finding(out, finding);
  out.close(']');
  out.key("blind")(report.blind);
}

void write_label(JsonText& out, const Dimension& dimension, const Label& label) {
  out.key("kind")(dimension.id);
  out.key("name")(label.name);
  const bool is_thread = dimension.kind == Kind::thread;
  if (is_thread || dimension.kind == Kind::process) out.key("pid").id(label.pid);
  if (is_thread) out.key("tid").id(label.tid);
  if (is_thread || dimension.kind == Kind::process) out.key("exited")(label.exited);
  out.fields(label.fields);
}

void write_rows(JsonText& out, View& view, View::Row parent) {  // NOLINT(misc-no-recursion): one call a level
  const std::vector<Measure>& measures = view.spec().measures;
  out.open('[');
  for (View::Rows rows = view.children(parent); !rows.empty(); ++rows.first) {
    out.open('{');
    write_label(out, view.dimension(rows.first), view.label(rows.first));
    for (size_t index = 0; index < measures.size(); ++index)
      out.key(measures[index].id).measure(view.value(rows.first, index));
    write_rows(out.key("children"), view, rows.first);
    out.close('}');
  }
  out.close(']');
}

class JsonWriter : public Writer {
 public:
  using Writer::Writer;

  std::string render(const Frame& frame) override {
    JsonText out;
    // To grow to megabytes step by step would touch twice as many new pages.
    out.reserve(last_bytes_ + last_bytes_ / 8);
    out.open('{');
    out.key("schema")(int64_t{1});
    out.key("time")(format_utc(frame.time_ns));
    out.key("interval_ns")(frame.interval_ns);
    if (frame.cost_ns != kUnknown) out.key("cost_ns")(frame.cost_ns);
    write_report(out, report_on(frame));
    write_machine_and_events(out, frame);
    out.key("tabs").open('{');
    for (const SnapshotPtr& tab : shown_tabs(frame)) {
      const Health& health = tab->health;
      out.key(tab->spec->id).open('{');
      out.key("state")(std::string(state_name(health.state)));
      if (health.state == State::degraded || health.state == State::unavailable)
        out.key("reason")(health.reason);
      if (!health.note.empty()) out.key("note")(health.note);
      out.key("interval_ns")(tab->interval_ns);
      out.key("lost")(health.lost);
      out.key("sampled")(health.sampled);
      View view = view_of(tab);
      write_rows(out.key("rows"), view, View::kRoot);
      out.close('}');
    }
    out.close('}');
    out.close('}');
    std::string line = out.line();
    last_bytes_ = line.size();
    return line;
  }

 private:
  size_t last_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Writer> make_json_writer(const Preferences& preferences) {
  return std::make_unique<JsonWriter>(preferences);
}

void JsonText::operator()(const std::string& raw) {
  const bool plain = std::all_of(raw.begin(), raw.end(), [](char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
  });
  if (!plain) return literal(nlohmann::json(valid_utf8(raw)).dump(-1, ' ', true));
  literal("\"");
  text_.append(raw).push_back('"');
}

}  // namespace kerntop
