#include "cli/option_table.hpp"

#include <charconv>
#include <cmath>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "collectors/registry.hpp"

namespace kerntop {
namespace {

using Text = const std::string&;
using Completes = OptionSpec::Completes;

int64_t parse_count(Text text, int64_t least, int64_t most = INT32_MAX) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < least || count > most) {
    fail<UsageError>("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return count;
}

double parse_percent(Text text) {
  double percent = -1;
  const char* end = text.data() + text.size() - (text.ends_with('%') ? 1 : 0);
  if (std::from_chars(text.data(), end, percent).ptr != end || !(percent >= 0 && percent <= 100))
    fail<UsageError>("'{}' is not a percentage from 0 to 100, such as 5 or 2.5%", text);
  return percent;
}

std::string parse_choice(Text text, const std::vector<std::string>& choices) {
  const auto found =
      std::find_if(choices.begin(), choices.end(), [&](Text choice) { return upper(choice) == upper(text); });
  if (found == choices.end()) fail<UsageError>("'{}' is not one of {}", text, join(choices, ", "));
  return *found;
}

template <typename Item>
std::vector<Item> not_empty(std::vector<Item> items) {
  if (items.empty()) fail<UsageError>("the list is empty");
  return items;
}

struct Vocabulary {
  std::vector<std::string> tabs;
  std::vector<std::string> levels;
  std::vector<std::string> measures;
  std::vector<std::string> formats;
};

const Vocabulary& vocabulary() {
  static const Vocabulary words = [] {
    Vocabulary all;
    for (const SpecPtr& spec : known_specs()) {
      all.tabs.push_back(spec->id);
      add_distinct(all.levels, spec->dimension_ids());
      for (const Measure& measure : spec->measures) add_distinct(all.measures, {measure.id});
    }
    for (const Format& format : formats()) all.formats.emplace_back(format.name);
    return all;
  }();
  return words;
}

// A name that no tab here has is left as it is, since a recording may have it.
std::string tab_id(Text name) {
  for (const SpecPtr& spec : known_specs()) {
    if (upper(spec->id) == upper(name) || upper(spec->title) == upper(name)) return spec->id;
  }
  return upper(name) == upper(std::string(kAllTabs)) ? std::string(kAllTabs) : name;
}

using Synonyms = std::initializer_list<std::pair<const char*, const char*>>;

// The id that the name is, in any case, or that other tools call so. An unknown name is left as it is.
std::string id_for(Text name, const std::vector<std::string>& ids, Synonyms synonyms) {
  for (Text id : ids) {
    if (upper(id) == upper(name)) return id;
  }
  for (const auto& [synonym, id] : synonyms) {
    if (upper(synonym) == upper(name)) return id;
  }
  return name;
}

std::string level_id(Text name) {
  return id_for(name, vocabulary().levels,
                {{"pid", "process"},
                 {"tgid", "process"},
                 {"tid", "thread"},
                 {"name", "comm"},
                 {"command", "comm"},
                 {"unit", "container"},
                 {"service", "container"},
                 {"pod", "container"},
                 {"uid", "user"},
                 {"ppid", "parent"}});
}

std::string measure_id(Text name) {
  // A column's title means that column, in whichever tab has it.
  for (const SpecPtr& spec : known_specs()) {
    if (Preferences{.sort = name}.sort_measure(*spec)) return name;
  }
  return id_for(name, {},
                {{"cpu", "run_ns"},
                 {"%cpu", "run_ns"},
                 {"mem", "rss_bytes"},
                 {"%mem", "rss_bytes"},
                 {"memory", "rss_bytes"},
                 {"res", "rss_bytes"}});
}

// A process is named after the last part of its program's path.
std::string program_name(Text text) {
  return text.starts_with('/') && !text.ends_with('/') ? text.substr(text.rfind('/') + 1) : text;
}

// A filter that is given again lists one more choice.
void add_choice(std::string& list, Text text) { list += (list.empty() ? "" : ",") + text; }

void set_explained(Options& into, Text text) {
  if (into.explained) fail<UsageError>("it explains one process or family at a time");
  into.explained = text == kWholeMachine ? "" : text;
  if (text.find_first_not_of("0123456789") == std::string::npos)
    into.explained_pids = {static_cast<int32_t>(parse_count(text, 1))};
}

void add_names(std::vector<std::string>& list, Text text, std::string (*id_of)(Text)) {
  for (Text name : not_empty(split(text, ", "))) add_distinct(list, {id_of(name)});
}

// clang-format off
std::vector<OptionSpec> collection_options() {
  return {
    {"-t,--tabs", "LIST", join(vocabulary().tabs, ","),
     [](Options& into, Text text) { add_names(into.tabs, text, tab_id); }, Completes::list_of_choices, vocabulary().tabs},
    {"-p,--pid", "LIST", "only these processes, with all their threads",
     [](Options& into, Text text) { add_distinct(into.capture.filter.pids, not_empty(parse_pids(text))); }, Completes::pids},
    {"--comm", "GLOB", "only processes with such a name",
     [](Options& into, Text text) { add_choice(into.capture.filter.comm, program_name(text)); }},
    {"--cgroup", "PATH", "only this cgroup and those below it",
     [](Options& into, Text text) { into.typed_cgroups.push_back(text); }, Completes::folder},
    {"--container", "GLOB", "only such containers, pods or units, or that id",
     [](Options& into, Text text) { add_choice(into.capture.filter.container, text); }},
    {"-u,--user", "NAME", "only this user's processes",
     [](Options& into, Text text) { add_choice(into.capture.filter.user, text); }, Completes::user},
    {"-d,--delay", "TIME", "the interval; 1s by default, from 100ms",
     [](Options& into, Text text) { into.interval_ns = parse_delay(text); }},
    {"-n,--iterations", "N", "stop after N frames",
     [](Options& into, Text text) { into.iterations = parse_count(text, 1); }},
    {"--time", "TIME", "stop after that long, such as 30 or 5m",
     [](Options& into, Text text) { into.duration_ns = parse_seconds(text); }},
    {"--no-commands", "", "leave command lines out everywhere",
     [](Options& into, Text) { into.commands = CommandLines::none; }},
    {"--whole-commands", "", "print and record command lines unmasked",
     [](Options& into, Text) { into.commands = CommandLines::whole; }},
    {"--lock-holds", "", "count every lock acquisition too (costly)",
     [](Options& into, Text) { into.capture.lock_holds = true; }},
    {"--io-source", "SOURCE", "tracefs (default) or bpf",
     [](Options& into, Text text) { into.capture.io_from_bpf = parse_choice(text, {"tracefs", "bpf"}) == "bpf"; },
     Completes::choice, {"tracefs", "bpf"}},
    {"--table-size", "N", "entries in each BPF table",
     [](Options& into, Text text) { into.capture.table_entries = static_cast<size_t>(parse_count(text, 1, 1 << 20U)); }},
    {"--buffer-size", "SIZE", "each CPU's trace buffer",
     [](Options& into, Text text) {
       into.capture.buffer_bytes = parse_size(text);
       if (into.capture.buffer_bytes > int64_t{1} << 30U) fail<UsageError>("{} for each CPU is too much; the most is 1G", text);
     }},
    {"--page-limit", "SIZE", "the most memory to keep owners for; 128G",
     [](Options& into, Text text) { into.capture.page_limit_bytes = parse_size(text); }},
    {"--cost-ceiling", "PERCENT", "pause the costliest hook when kerntop passes this share of the machine (10)",
     [](Options& into, Text text) { into.cost_ceiling = parse_percent(text); }},
    {"--keep-priority", "", "do not raise kerntop's own CPU priority",
     [](Options& into, Text) { into.keeps_priority = true; }},
  };
}

std::vector<OptionSpec> output_options() {
  return {
    {"--explain", "[WHAT]", "print one page about a pid, a name, a unit, a container or the machine", set_explained,
     Completes::pids},
    {"-b,--batch", "", "print frames instead of drawing", [](Options& into, Text) { into.batch = true; }},
    {"--format", "FORMAT", join(vocabulary().formats, ","),
     [](Options& into, Text text) { into.format = &format_named(parse_choice(text, vocabulary().formats)); },
     Completes::choice, vocabulary().formats},
    {"--json", "", "the same as --format json", [](Options& into, Text) { into.format = &format_named("json"); }},
    {"-o,--output", "FILE", "print to FILE, in its suffix's format", [](Options& into, Text text) { into.output = text; }, Completes::file},
    {"--log-incidents", "", "with -o, print incidents on standard output too",
     [](Options& into, Text) { into.logs_incidents = true; }},
    {"-g,--group-by", "LIST", "the tree's levels, such as cgroup,process",
     [](Options& into, Text text) { add_names(into.preferences.group_by, text, level_id); },
     Completes::list_of_choices, vocabulary().levels},
    {"-s,--sort", "MEASURE", "sort by this column, by its name or title",
     [](Options& into, Text text) { into.preferences.sort = measure_id(text); }, Completes::choice, vocabulary().measures},
    {"--rows", "N", "rows under each parent; 0 is all",
     [](Options& into, Text text) { into.preferences.rows = static_cast<size_t>(parse_count(text, 0)); }},
    {"--cumulative", "", "totals since the start, not per interval",
     [](Options& into, Text) { into.preferences.cumulative = true; }},
    {"-f,--follow", "", "print a line for each major fault", [](Options& into, Text) { into.follow = true; }},
    {"--max-depth", "N", "show only a path's last N components",
     [](Options& into, Text text) { into.preferences.max_depth = static_cast<size_t>(parse_count(text, 0)); }},
  };
}

std::vector<OptionSpec> screen_options() {
  return {
    {"--first-tab", "TAB", "the tab to open on",
     [](Options& into, Text text) { into.screen.first_tab = parse_choice(tab_id(text), vocabulary().tabs); },
     Completes::choice, vocabulary().tabs},
    {"--hide-machine", "", "leave out the machine's figures", [](Options& into, Text) { into.screen.hides_machine = true; }},
    {"--config", "FILE", "read the TUI's defaults from FILE", [](Options& into, Text text) { into.screen.config = text; },
     Completes::file},
  };
}

std::vector<OptionSpec> file_options() {
  return {
    {"-i,--input", "FILE", "read a recording, perf.data or trace.dat",
     [](Options& into, Text text) { into.input = text; }, Completes::file},
    {"--from", "TIME", "start there: a date, 03:00, +90s or -5m",
     [](Options& into, Text text) { into.range.from = parse_time_point(text); }},
    {"--to", "TIME", "end there", [](Options& into, Text text) { into.range.to = parse_time_point(text); }},
    {"--since", "TIME", "the same as --from", [](Options& into, Text text) { into.range.from = parse_time_point(text); }},
    {"--until", "TIME", "the same as --to", [](Options& into, Text text) { into.range.to = parse_time_point(text); }},
    {"--record", "FILE", "write a recording as well", [](Options& into, Text text) { into.record = text; }, Completes::file},
    {"--record-limit", "SIZE", "keep it and FILE.1 within SIZE, such as 500M",
     [](Options& into, Text text) { into.record_limit_bytes = parse_size(text); }},
    {"--append", "", "continue the recording and the output", [](Options& into, Text) { into.append = true; }},
    {"--start", "", "collect in the background", [](Options& into, Text) { into.mode = Mode::start; }},
    {"--print", "", "print the background's totals so far", [](Options& into, Text) { into.mode = Mode::print; }},
    {"--stop", "", "print them, and end it", [](Options& into, Text) { into.mode = Mode::stop; }},
  };
}

std::vector<OptionSpec> other_options() {
  return {
    {"--check", "", "say what works on this kernel", [](Options& into, Text) { into.mode = Mode::check; }},
    {"-h,--help", "", "print this help", [](Options&, Text) {}},
    {"-V,--version", "", "print the version", [](Options&, Text) {}},
  };
}
// clang-format on

}  // namespace

std::string OptionSpec::long_name() const { return split(names, ",").back(); }

const std::vector<OptionGroup>& option_table() {
  static const std::vector<OptionGroup> groups{{"What to collect", collection_options()},
                                               {"How to show it", output_options()},
                                               {"The screen", screen_options()},
                                               {"Files and the background", file_options()},
                                               {"Other", other_options()}};
  return groups;
}

int64_t parse_size(const std::string& text) {
  double amount = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  const std::string suffix = upper(join(split(end, " "), " "));
  const size_t power = suffix.empty() ? 0 : std::string_view("BKMGT").find(suffix[0]);
  const bool known =
      power != std::string::npos &&
      (suffix.size() <= 1 ||
       (power > 0 && (suffix.substr(1) == "B" || suffix.substr(1) == "I" || suffix.substr(1) == "IB")));
  const double bytes = known ? std::ldexp(amount, static_cast<int>(power) * 10) : 0;
  if (error != std::errc() || !(bytes >= 1024 && bytes < 1e18))
    fail<UsageError>("'{}' is not a size of 1K or more, such as 500M", text);
  return static_cast<int64_t>(bytes);
}

}  // namespace kerntop
