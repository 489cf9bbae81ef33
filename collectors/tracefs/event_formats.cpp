#include "collectors/tracefs/event_formats.hpp"

#include <event-parse.h>
#include <regex.h>

#include <algorithm>
#include <mutex>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

class Pattern {
 public:
  explicit Pattern(const char* text) {
    if (regcomp(&compiled_, text, REG_EXTENDED | REG_NOSUB) != 0) throw std::bad_alloc();
  }
  Pattern(const Pattern&) = delete;
  Pattern& operator=(const Pattern&) = delete;
  ~Pattern() { regfree(&compiled_); }

  [[nodiscard]] bool matches(const std::string& text) const {
    const bool plain =
        std::all_of(text.begin(), text.end(), [](char byte) { return byte >= '\t' && byte <= '~'; });
    return plain && text.size() <= 512 && regexec(&compiled_, text.c_str(), 0, nullptr, 0) == 0;
  }

 private:
  regex_t compiled_{};
};

// libtraceevent leaks or crashes on malformed text, so it gets only lines of the usual shape. The recipe for
// printing, which is a language of its own, is left out. Empty if not even the heading is usual.
std::string vetted(std::string_view text) {
  constexpr size_t kMostBytes = 32 << 10U;
  static const Pattern heading("^name: \\w+\nID: [0-9]{1,9}\nformat:\n$");
  static const Pattern field(
      "^\tfield:(__data_loc \\w+\\[] |\\w+ (\\w+ |\\* "
      ")*)\\w+;\toffset:[0-9]{1,5};\tsize:[0-9]{1,5};\tsigned:[01];$");
  const auto lines = split(text.substr(0, std::min(text.find("\nprint fmt:"), kMostBytes)), "\n");
  if (lines.size() < 3) return {};
  std::string kept = lines[0] + "\n" + lines[1] + "\n" + lines[2] + "\n";
  if (!heading.matches(kept)) return {};
  // A blank line ends the fields that all events have, which are known already.
  kept += "\n";
  for (const std::string& line : lines) {
    if (field.matches(line) && line.find(" common_") == std::string::npos &&
        line.find("__attribute__") == std::string::npos) {
      kept += line + "\n";
    }
  }
  return kept + "\nprint fmt: \"\"\n";
}

}  // namespace

EventFormat EventFormat::of(const tep_event& event) {
  EventFormat format{event.id, event.system != nullptr ? event.system : "", event.name, {}};
  for (const tep_format_field* field = event.format.fields; field != nullptr; field = field->next) {
    format.fields.push_back({field->name, field->offset, field->size});
  }
  return format;
}

std::optional<EventFormat> EventFormat::parse(const std::string& system, std::string_view text) {
  // The library's tokenizer has global state.
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  const std::string safe = vetted(text);
  if (safe.empty()) return std::nullopt;
  const Owned<tep_handle, tep_free> parser(tep_alloc());
  if (!parser) throw std::bad_alloc();
  tep_event* event = nullptr;
  if (tep_parse_format(parser.get(), &event, safe.data(), safe.size(), "") != TEP_ERRNO__SUCCESS ||
      event == nullptr)
    return std::nullopt;
  EventFormat format = of(*event);
  format.system = system;
  return format;
}

}  // namespace kerntop
