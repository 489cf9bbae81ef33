#include "base/failure.hpp"
#include "base/text.hpp"
#include "collectors/registry.hpp"
#include "reference/reference.hpp"
#include "tui/app.hpp"

namespace kerntop::reference {
namespace {

std::string roff(const std::string& text) {
  std::string escaped;
  for (const char letter : text)
    escaped += letter == '-' ? "\\-" : (letter == '\\' ? "\\e" : std::string(1, letter));
  return escaped;
}

// The last cell may take several lines.
std::string table_row(const std::string& cells, const std::string& text) {
  return fmt::format("\\&{}\tT{{\n{}\nT}}\n", roff(cells), join(wrap(roff(text), 78), "\n"));
}

std::string keys_table() {
  std::string text = "l lx.\n";
  for (const App::Binding& binding : App::bindings()) text += table_row(binding.names, binding.help);
  return text;
}

std::string tabs_table() {
  std::string text = "r lb lx.\n";
  size_t number = 0;
  for (const SpecPtr& spec : shown_specs())
    text += table_row(fmt::format("{}\t{}", tab_key(number++, *spec), spec->id), spec->help);
  return text;
}

std::string task_levels_table() {
  std::string text = "lb lx.\n";
  for (const Dimension& dimension : shown_specs()[0]->dimensions) {
    if (is_task_dimension(dimension.id)) text += table_row(dimension.id, dimension.help);
  }
  return text;
}

std::string tab_table(const TabSpec& spec) {
  std::string text = "lb l lx.\n";
  for (const Measure& measure : spec.measures)
    text += table_row(measure.title + "\t" + measure.id, measure.help);
  for (const Dimension& dimension : spec.dimensions) {
    if (!is_task_dimension(dimension.id)) text += table_row("level\t" + dimension.id, dimension.help);
  }
  return text + table_row("at first\t",
                          fmt::format("grouped by {}; sorted by {}", join(spec.levels, ", "), spec.sort));
}

std::string table_named(const std::string& name) {
  if (name == "keys") return keys_table();
  if (name == "tabs") return tabs_table();
  if (name == "levels") return task_levels_table();
  for (const SpecPtr& spec : shown_specs()) {
    if (name == "tab " + spec->id) return tab_table(*spec);
  }
  fail("the man page asks for the table '{}', and there is none", name);
}

}  // namespace

std::string manual(const std::string& page) {
  const std::string mark = ".\\\" generated: ";
  for (const SpecPtr& spec : shown_specs()) {
    if (page.find(mark + "tab " + spec->id + "\n") == std::string::npos)
      fail("the man page needs a section with the lines '{}tab {}', '.TS' and '.TE'", mark, spec->id);
  }
  std::string text;
  size_t copied = 0;
  for (size_t at = 0; (at = page.find(mark, copied)) != std::string::npos;) {
    const size_t line_end = page.find('\n', at);
    text += page.substr(copied, line_end - copied) + "\n.TS\n" +
            table_named(page.substr(at + mark.size(), line_end - at - mark.size()));
    copied = std::min(page.find(".TE\n", at), page.size());
  }
  return text + page.substr(copied);
}

}  // namespace kerntop::reference
