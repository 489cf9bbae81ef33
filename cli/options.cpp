#include "cli/options.hpp"

#include <unistd.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

int64_t parse_count(const std::string& text, int64_t least, int64_t most = INT32_MAX) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size() || count < least || count > most) {
    fail<UsageError>("'{}' is not a whole number from {} to {}", text, least, most);
  }
  return count;
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  const auto found = std::find(choices.begin(), choices.end(), text);
  if (found == choices.end()) fail<UsageError>("'{}' is not one of {}", text, join(choices, ", "));
  return static_cast<size_t>(found - choices.begin());
}

template <typename Item>
void add_distinct(std::vector<Item>& list, const std::vector<Item>& items) {
  if (items.empty()) fail<UsageError>("the list is empty");
  for (const Item& item : items) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  }
}

class Parser {
 public:
  using Text = const std::string&;

  explicit Parser(Options& options) : options_(options) {
    app_.name("kerntop");
    app_.set_help_flag();
    app_.allow_extras();
    declare_collection();
    declare_output();
    declare_files();
  }

  // False if only the help or the version was wanted.
  bool parse(std::vector<std::string> arguments) {
    const auto dashes = std::find(arguments.begin(), arguments.end(), "--");
    if (dashes != arguments.end()) {
      options_.command.assign(dashes + 1, arguments.end());
      if (options_.command.empty()) fail<UsageError>("a command must follow --");
      arguments.erase(dashes, arguments.end());
    }
    std::reverse(arguments.begin(), arguments.end());
    try {
      app_.parse(arguments);
    } catch (const CLI::ParseError& error) {
      throw UsageError(error.what());
    }
    if (given("--help"))
      fmt::print(
          "Usage: kerntop [OPTIONS] [-- COMMAND [ARG...]]\nShows who is waiting in the kernel, on what, and "
          "because of whom.\n{}\nThe manual is kerntop(8).\n",
          help_);
    if (given("--version")) fmt::print("kerntop {}\n", KERNTOP_VERSION);
    if (given("--help") || given("--version")) return false;
    for (const std::string& extra : app_.remaining()) {
      if (extra.starts_with('-')) fail<UsageError>("there is no option {}", extra);
      fail<UsageError>("'{}' is not an option; a command goes after --, and an interval after -d", extra);
    }
    reconcile();
    return true;
  }

 private:
  void section(const char* title) { help_ += fmt::format("\n{}:\n", title); }

  void describe(std::string names, const char* value, const char* help) {
    names = names.starts_with("--") ? "    " + names : names.insert(3, " ");
    help_ += fmt::format("  {:<28}{}\n", names + " " + value, help);
  }

  void flag(const char* names, const char* help, const std::function<void()>& set) {
    describe(names, "", help);
    app_.add_flag_callback(names, set)->disable_flag_override();
  }

  void option(const char* names, const char* value, const char* help, const std::function<void(Text)>& set) {
    describe(names, value, help);
    const std::string name = split(names, ",").back();
    const auto set_all = [=](const CLI::results_t& texts) {
      try {
        for (const std::string& text : texts) {
          if (text.empty()) fail<UsageError>("the value is empty");
          set(text);
        }
      } catch (const UsageError& error) {
        fail<UsageError>("{}: {}", name, error.what());
      }
      return true;
    };
    app_.add_option(names, set_all)->type_name(value)->expected(1)->take_all();
  }

  void declare_collection() {
    Capture& capture = options_.capture;
    section("What to collect");
    option("-t,--tabs", "LIST", "why, stuck, sched, faults, locks, io, memory",
           [&](Text text) { add_distinct(options_.tabs, split(text, ", ")); });
    option("-p,--pid", "LIST", "only these processes, with all their threads",
           [&](Text text) { add_distinct(capture.filter.pids, parse_pids(text)); });
    option("--comm", "GLOB", "only processes with such a name",
           [&](Text text) { capture.filter.comm = text; });
    option("--cgroup", "PATH", "only this cgroup and those below it",
           [&](Text text) { capture.filter.cgroup = text; });
    option("-d,--delay", "SECONDS", "the interval; 1 by default, from 0.1",
           [&](Text text) { options_.interval_ns = parse_delay(text); });
    option("-n,--iterations", "N", "stop after N frames",
           [&](Text text) { options_.iterations = parse_count(text, 1); });
    option("--time", "SECONDS", "stop after that long",
           [&](Text text) { options_.duration_ns = parse_seconds(text); });
    flag("--lock-holds", "count every lock acquisition too (costly)", [&] { capture.lock_holds = true; });
    option("--io-source", "SOURCE", "tracefs (default) or bpf", [&](Text text) {
      capture.io_from_bpf = parse_choice(text, {"tracefs", "bpf"}) == 1;
    });
    option("--table-size", "N", "entries in each BPF table",
           [&](Text text) { capture.table_entries = static_cast<size_t>(parse_count(text, 1, 1 << 20U)); });
    option("--buffer-size", "SIZE", "each CPU's trace buffer", [&](Text text) {
      capture.buffer_bytes = parse_size(text);
      if (capture.buffer_bytes > int64_t{1} << 30U)
        fail<UsageError>("{} for each CPU is too much; the most is 1G", text);
    });
    option("--page-limit", "SIZE", "the most memory to keep owners for; 128G",
           [&](Text text) { capture.page_limit_bytes = parse_size(text); });
  }

  void declare_output() {
    Preferences& preferences = options_.preferences;
    section("How to show it");
    flag("-b,--batch", "print frames instead of drawing", [&] { options_.batch = true; });
    option("--format", "FORMAT", "text, json, csv, folded, html or prometheus", [&](Text text) {
      options_.format =
          static_cast<Format>(parse_choice(text, {"text", "json", "csv", "folded", "html", "prometheus"}));
    });
    option("-o,--output", "FILE", "print to FILE", [&](Text text) { options_.output = text; });
    option("-g,--group-by", "LIST", "the tree's levels, such as cgroup,process",
           [&](Text text) { add_distinct(preferences.group_by, split(text, ", ")); });
    option("-s,--sort", "MEASURE", "sort by it, such as wait_ns",
           [&](Text text) { preferences.sort = text; });
    option("--rows", "N", "rows under each parent; 0 is all",
           [&](Text text) { preferences.rows = static_cast<size_t>(parse_count(text, 0)); });
    flag("--cumulative", "totals since the start, not per interval", [&] { options_.cumulative = true; });
    flag("-f,--follow", "print a line for each major fault", [&] { options_.follow = true; });
    option("--max-depth", "N", "show only a path's last N components",
           [&](Text text) { preferences.max_depth = static_cast<size_t>(parse_count(text, 0)); });
  }

  void declare_files() {
    section("Files and the background");
    option("-i,--input", "FILE", "read a recording, perf.data or trace.dat",
           [&](Text text) { options_.input = text; });
    option("--from", "TIME", "start there: ISO 8601, 03:00 or +90s",
           [&](Text text) { options_.range.from = parse_time_point(text); });
    option("--to", "TIME", "end there", [&](Text text) { options_.range.to = parse_time_point(text); });
    option("--record", "FILE", "write a recording as well", [&](Text text) { options_.record = text; });
    option("--record-limit", "SIZE", "keep it and FILE.1 within SIZE, such as 500M",
           [&](Text text) { options_.record_limit_bytes = parse_size(text); });
    flag("--append", "continue the recording if it exists", [&] { options_.append = true; });
    flag("--start", "collect in the background", [&] { options_.mode = Mode::start; });
    flag("--print", "print the background's totals so far", [&] { options_.mode = Mode::print; });
    flag("--stop", "print them, and end it", [&] { options_.mode = Mode::stop; });
    section("Other");
    flag("--check", "say what works on this kernel", [&] { options_.mode = Mode::check; });
    flag("-h,--help", "print this help", [] {});
    flag("-V,--version", "print the version", [] {});
  }

  [[nodiscard]] bool given(const std::string& name) const {
    return name == "COMMAND" ? !options_.command.empty() : app_.count(name) > 0;
  }

  void exclude(const std::string& name, const std::string& others) const {
    for (const std::string& other : split(others, " ")) {
      if (given(name) && given(other)) fail<UsageError>("{} cannot be used with {}", name, other);
    }
  }

  void require(const std::string& names, const std::string& needed) const {
    for (const std::string& name : split(names, " ")) {
      if (given(name) && !given(needed)) fail<UsageError>("{} needs {}", name, needed);
    }
  }

  void check_combinations() const {
    const std::string live_only =
        "COMMAND --follow --lock-holds --io-source --table-size --buffer-size --record ";
    exclude("--input", live_only + "--start --print --stop --check");
    exclude("--check", "COMMAND --follow --record --format --output --start --print --stop");
    exclude("--start", "COMMAND --follow --print --stop");
    exclude("--print", live_only + "--stop --delay --iterations --time --page-limit");
    exclude("--stop", live_only + "--delay --iterations --time --page-limit");
    exclude("--follow", "--group-by --sort --rows --cumulative");
    require("--from --to", "--input");
    require("--record-limit --append", "--record");
    if (given("--start")) require("--format", "--output");
    if (options_.follow && options_.format != Format::text && options_.format != Format::json)
      fail<UsageError>("--follow prints only text or json");
    if (options_.follow && given("--tabs") && options_.tabs != std::vector<std::string>{"faults"})
      fail<UsageError>("--follow is for the faults tab alone");
  }

  void reconcile() {
    check_combinations();
    const Format format = options_.format;
    options_.interval_given = given("--delay");
    options_.batch = options_.batch || given("--format") || given("--output") || options_.follow ||
                     given("COMMAND") || options_.mode != Mode::watch || isatty(STDOUT_FILENO) == 0;
    if (!given("--rows") && (format == Format::text || format == Format::html))
      options_.preferences.rows = 20;
    if (!options_.tabs.empty()) return;
    if (options_.follow) options_.tabs = {"faults"};
    if (options_.mode == Mode::start) options_.tabs = {"memory"};
    if (format == Format::folded && options_.mode == Mode::watch) options_.tabs = {"locks"};
  }

  Options& options_;
  CLI::App app_;
  std::string help_;
};

}  // namespace

int64_t parse_size(const std::string& text) {
  double amount = 0;
  const auto [end, error] =
      std::from_chars(text.data(), text.data() + text.size(), amount, std::chars_format::fixed);
  const std::string suffix = upper(end);
  const size_t power = suffix.empty() ? 0 : std::string_view("BKMGT").find(suffix[0]);
  const bool known =
      power != std::string::npos &&
      (suffix.size() <= 1 || (power > 0 && (suffix.substr(1) == "B" || suffix.substr(1) == "IB")));
  const double bytes = known ? std::ldexp(amount, static_cast<int>(power) * 10) : 0;
  if (error != std::errc() || !(bytes >= 1024 && bytes < 1e18))
    fail<UsageError>("'{}' is not a size of 1K or more, such as 500M", text);
  return static_cast<int64_t>(bytes);
}

std::optional<Options> parse_options(const std::vector<std::string>& arguments) {
  Options options;
  if (!Parser(options).parse(arguments)) return std::nullopt;
  return options;
}

Preferences Options::filtering() const {
  Preferences with_filter = preferences;
  with_filter.filter = capture.filter;
  return with_filter;
}

std::vector<SpecPtr> Options::choose(const std::vector<SpecPtr>& offered) const {
  std::vector<std::string> ids;
  ids.reserve(offered.size());
  for (const SpecPtr& spec : offered) ids.push_back(spec->id);
  std::vector<SpecPtr> chosen = tabs.empty() ? offered : std::vector<SpecPtr>();
  for (const std::string& id : tabs) {
    const auto found = std::find(ids.begin(), ids.end(), id);
    if (found == ids.end()) fail<UsageError>("--tabs: '{}' is not one of {}", id, join(ids, ", "));
    chosen.push_back(offered[static_cast<size_t>(found - ids.begin())]);
  }

  std::vector<std::string> dimensions;
  std::vector<std::string> measures;
  bool can_group = false;
  for (const SpecPtr& spec : chosen) {
    can_group = can_group || spec->resolve(preferences.group_by);
    add_distinct(dimensions, spec->dimension_ids());
    for (const Measure& measure : spec->measures) add_distinct(measures, {measure.id});
  }
  if (!can_group)
    fail<UsageError>("--group-by: no chosen tab has {}; their levels are {}",
                     join(preferences.group_by, " with "), join(dimensions, ", "));
  if (!preferences.sort.empty() && std::count(measures.begin(), measures.end(), preferences.sort) == 0) {
    fail<UsageError>("--sort: no chosen tab has '{}'; their measures are {}", preferences.sort,
                     join(measures, ", "));
  }
  if ((format == Format::csv || format == Format::folded) && chosen.size() != 1)
    fail<UsageError>("this format holds one tab; choose it with -t, from {}", join(ids, ", "));
  return chosen;
}

}  // namespace kerntop
