#include <fmt/core.h>

#include "base/text.hpp"
#include "cli/follow.hpp"
#include "writers/json_text.hpp"

namespace kerntop {
namespace {

class FollowTextWriter : public FollowWriter {
 public:
  explicit FollowTextWriter(size_t max_depth) : max_depth_(max_depth) {}

  [[nodiscard]] std::string preamble() const override {
    return columns({"TIME", "WAIT", "PID", "NAME", "CGROUP", "CHARGED", "DEVICE", "INODE", "OFFSET", "FILE"});
  }

  std::string render_event(const FaultEvent& event) override {
    const auto field = [&](const char* name) {
      const auto* value = event.file->field<std::string>(name);
      return value != nullptr ? *value : "-";
    };
    const Label& process = *event.task.process;
    return columns({format_utc(event.time_ns, 6), format_duration(event.wait_ns),
                    process.pid != 0 ? std::to_string(process.pid) : "-", printable(process.name),
                    event.task.cgroup ? printable(event.task.cgroup->name) : "-",
                    printable(event.charged_cgroup->name), field("device"), field("inode"),
                    event.offset != kUnknown ? std::to_string(event.offset) : "-",
                    printable(caption(*event.file, max_depth_))});
  }

  std::string render_lost(int64_t time_ns, int64_t lost) override {
    return fmt::format("{} lost {} faults\n", format_utc(time_ns, 6), lost);
  }

 private:
  static std::string columns(const std::vector<std::string>& cells) {
    return fmt::format("{:<27} {:>7} {:>7} {} {} {} {:>7} {:>9} {:>12} {}\n", cells[0], cells[1], cells[2],
                       pad_right(cells[3], 15), pad_right(cells[4], 16), pad_right(cells[5], 16), cells[6],
                       cells[7], cells[8], cells[9]);
  }

  size_t max_depth_;
};

class FollowJsonWriter : public FollowWriter {
 public:
  std::string render_event(const FaultEvent& event) override {
    JsonText out;
    out.open('{');
    out.key("time")(format_utc(event.time_ns, 6));
    out.key("wait_ns").measure(event.wait_ns);
    out.key("pid").id(event.task.process->pid);
    out.key("tid").id(event.task.thread->tid);
    out.key("name")(event.task.process->name);
    std::visit(out.key("cgroup"), event.task.cgroup ? FieldValue(event.task.cgroup->name) : FieldValue());
    out.key("charged_cgroup")(event.charged_cgroup->name);
    out.fields(event.file->fields);
    out.key("offset").measure(event.offset);
    out.key("file")(event.file->name);
    out.close('}');
    return out.line();
  }

  std::string render_lost(int64_t time_ns, int64_t lost) override {
    return fmt::format("{{\"time\":\"{}\",\"lost\":{}}}\n", format_utc(time_ns, 6), lost);
  }
};

}  // namespace

std::unique_ptr<FollowWriter> make_follow_writer(const Preferences& preferences, const Format& format) {
  if (format.make == make_json_writer) return std::make_unique<FollowJsonWriter>();
  return std::make_unique<FollowTextWriter>(preferences.max_depth);
}

}  // namespace kerntop
