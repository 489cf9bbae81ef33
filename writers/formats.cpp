#include "writers/writer.hpp"

namespace kerntop {

const std::vector<Format>& formats() {
  // clang-format off
  static const std::vector<Format> all{
      {.name = "text", .make = make_text_writer, .default_rows = 20, .follows = true},
      {.name = "json", .make = make_json_writer, .follows = true, .shows_commands = true},
      {.name = "csv", .make = make_csv_writer, .holds_one_tab = true, .tells_health = false},
      {.name = "folded", .make = make_folded_writer, .holds_one_tab = true, .tells_health = false},
      {.name = "html", .make = make_html_writer, .default_rows = 20},
      {.name = "prometheus", .make = make_prometheus_writer, .tells_health = false, .replaces_file = true},
      {.name = "incidents", .make = make_incidents_writer, .tells_health = false},
  };
  // clang-format on
  return all;
}

const Format& format_named(std::string_view name) {
  return *std::find_if(formats().begin(), formats().end(),
                       [&](const Format& format) { return format.name == name; });
}

}  // namespace kerntop
