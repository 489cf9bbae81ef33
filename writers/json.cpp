#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "model/headline.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

// Frames can have 100,000 rows, so they are written as they are walked, with no tree in between.
class JsonText {
 public:
  void open(char bracket) {
    separate();
    text_ += bracket;
  }
  void close(char bracket) { text_ += bracket; }

  JsonText& key(std::string_view id) {
    separate();
    text_.append("\"").append(id).append("\":");
    return *this;
  }

  void operator()(std::monostate /*null*/) { literal("null"); }
  void operator()(bool value) { literal(value ? "true" : "false"); }
  void operator()(int64_t value) { literal(std::to_string(value)); }
  // All in ASCII, so that no name can act on a terminal.
  void operator()(const std::string& raw) {
    const bool plain = std::all_of(raw.begin(), raw.end(), [](char byte) {
      return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
    });
    literal(plain ? '"' + raw + '"' : nlohmann::json(valid_utf8(raw)).dump(-1, ' ', true));
  }
  template <typename Item>
  void operator()(const std::vector<Item>& items) {
    open('[');
    for (const Item& item : items) (*this)(item);
    close(']');
  }
  void measure(Value value) { value == kUnknown ? (*this)(std::monostate()) : (*this)(value); }
  void id(int32_t value) { measure(value == 0 ? kUnknown : value); }

  std::string line() { return std::move(text_) + '\n'; }

 private:
  void separate() {
    if (!text_.empty() && text_.back() != '{' && text_.back() != '[' && text_.back() != ':') text_ += ',';
  }
  void literal(std::string_view value) {
    separate();
    text_ += value;
  }

  std::string text_;
};

void write_fields(JsonText& out, const std::vector<Field>& fields) {
  for (const Field& field : fields) std::visit(out.key(field.name), field.value);
}

// Frames from trace files and early recordings have neither.
void write_machine_and_events(JsonText& out, const Frame& frame) {
  if (!frame.machine.empty()) {
    out.key("machine").open('{');
    write_fields(out, frame.machine);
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
    write_fields(out, event.fields);
    out.close('}');
  }
  out.close(']');
}

void write_label(JsonText& out, const Dimension& dimension, const Label& label) {
  out.key("kind")(dimension.id);
  out.key("name")(label.name);
  const bool is_thread = dimension.kind == Kind::thread;
  if (is_thread || dimension.kind == Kind::process) out.key("pid").id(label.pid);
  if (is_thread) out.key("tid").id(label.tid);
  if (is_thread || dimension.kind == Kind::process) out.key("exited")(label.exited);
  write_fields(out, label.fields);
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
    out.open('{');
    out.key("schema")(int64_t{1});
    out.key("time")(format_utc(frame.time_ns));
    out.key("interval_ns")(frame.interval_ns);
    if (frame.cost_ns != kUnknown) out.key("cost_ns")(frame.cost_ns);
    if (const std::string sentence = headline_.next(frame, preferences_.filter); !sentence.empty())
      out.key("headline")(sentence);
    write_machine_and_events(out, frame);
    out.key("tabs").open('{');
    for (const SnapshotPtr& tab : frame.tabs) {
      const Health& health = tab->health;
      out.key(tab->spec->id).open('{');
      out.key("state")(std::string(state_name(health.state)));
      if (health.state == State::degraded || health.state == State::unavailable)
        out.key("reason")(health.reason);
      if (!health.note.empty()) out.key("note")(health.note);
      out.key("interval_ns")(tab->interval_ns);
      out.key("lost")(health.lost);
      View view = view_of(tab);
      write_rows(out.key("rows"), view, View::kRoot);
      out.close('}');
    }
    out.close('}');
    out.close('}');
    return out.line();
  }

 private:
  Headline headline_;
};

}  // namespace

std::unique_ptr<Writer> make_json_writer(const Preferences& preferences) {
  return std::make_unique<JsonWriter>(preferences);
}

std::string fault_json(const FaultEvent& event) {
  JsonText out;
  out.open('{');
  out.key("time")(format_utc(event.time_ns, 6));
  out.key("wait_ns").measure(event.wait_ns);
  out.key("pid").id(event.task.process->pid);
  out.key("tid").id(event.task.thread->tid);
  out.key("name")(event.task.process->name);
  std::visit(out.key("cgroup"), event.task.cgroup ? FieldValue(event.task.cgroup->name) : FieldValue());
  out.key("charged_cgroup")(event.charged_cgroup->name);
  write_fields(out, event.file->fields);
  out.key("offset").measure(event.offset);
  out.key("file")(event.file->name);
  out.close('}');
  return out.line();
}

}  // namespace kerntop
