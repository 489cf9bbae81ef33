#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "findings/pages.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostGroups = 10;
constexpr size_t kMostShownFrames = 12;
constexpr size_t kLineWidth = 100;

std::string brief_symbol(const std::string& name) {
  constexpr size_t kLongest = 60;
  // A Go name begins with the path of its package.
  const size_t slash = name.rfind('/', name.find_first_of("([< :"));
  return shorten_symbol(name.size() > kLongest && slash != std::string::npos ? name.substr(slash + 1) : name,
                        kLongest);
}

// Frames that every stack of its kind ends with.
bool is_entry_code(std::string_view function) {
  constexpr std::array<std::string_view, 9> kPrefixes{"entry_SYSCALL", "do_syscall_64", "x64_sys_call",
                                                      "el0",           "do_el0_svc",    "invoke_syscall",
                                                      "__libc_start_", "start_thread",  "ret_from_fork"};
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return function.starts_with(prefix); });
}

// Such as "kernel: pipe_read < vfs_read", over as many lines as it takes.
void add_stack_lines(const std::string& lead, const Label& stack, std::vector<std::string>& lines) {
  const auto* frames = stack.field<std::vector<std::string>>("frames");
  if (frames == nullptr || frames->empty()) return;
  const auto count =
      static_cast<size_t>(std::find_if(frames->begin() + 1, frames->end(), is_entry_code) - frames->begin());
  lines.push_back(lead + brief_symbol(frames->front()));
  for (size_t index = 1; index < std::min(count, kMostShownFrames + 1); ++index) {
    const std::string next =
        index < kMostShownFrames ? brief_symbol((*frames)[index]) : fmt::format("{} more", count - index);
    if (lines.back().size() + next.size() + 3 > kLineWidth) lines.emplace_back(lead.size() - 1, ' ');
    lines.back() += " < " + next;
  }
}

std::string first_few(std::vector<std::string> names) {
  constexpr size_t kFew = 3;
  const size_t more = names.size() - std::min(names.size(), kFew);
  names.resize(names.size() - more);
  return join(names, ", ") + (more > 0 ? fmt::format(" and {} more", more) : "");
}

// The children of a row that have some of the measure, largest first.
std::vector<View::Row> rows_with(View& view, View::Row parent, std::string_view measure) {
  std::vector<View::Row> found;
  for (View::Rows rows = view.children(parent); !rows.empty(); ++rows.first) {
    if (view.value(rows.first, measure) > 0) found.push_back(rows.first);
  }
  return found;
}

// Threads that are in the same call by the same stacks.
struct LikeThreads {
  View::Row call;
  View::Row user_stack;
  View::Row stack;
  Value count;
};

void describe_threads(View& view, const LikeThreads& group, std::vector<std::string>& lines) {
  std::vector<std::string> targets;
  std::vector<const Label*> threads;
  for (const View::Row target : rows_with(view, group.stack, "threads")) {
    if (is_named(view.label(target))) targets.push_back(view.label(target).name);
    for (const View::Row thread : rows_with(view, target, "threads")) threads.push_back(&view.label(thread));
  }
  std::ranges::stable_sort(threads, {}, &Label::tid);
  std::vector<std::string> who;
  who.reserve(threads.size());
  for (const Label* thread : threads) who.push_back(fmt::format("{} {}", thread->name, thread->tid));
  lines.push_back(fmt::format("{}{}: {}", view.label(group.call).name,
                              targets.empty() ? "" : " on " + first_few(targets), first_few(who)));
  add_stack_lines("  kernel: ", view.label(group.stack), lines);
  add_stack_lines("  user:   ", view.label(group.user_stack), lines);
}

Section waits_section(const Inquiry& inquiry) {
  auto view = inquiry.view(tabs::kThreads, {"call", "user_stack", "stack", "target", "thread"}, "threads");
  if (!view) return {};
  std::vector<LikeThreads> groups;
  for (const View::Row call : rows_with(*view, View::kRoot, "threads")) {
    for (const View::Row user : rows_with(*view, call, "threads")) {
      for (const View::Row stack : rows_with(*view, user, "threads"))
        groups.push_back({call, user, stack, view->value(stack, "threads")});
    }
  }
  std::ranges::stable_sort(groups, std::greater(), &LikeThreads::count);
  const Value all = view->value(View::kRoot, "threads");
  Section section{all == 1 ? "What its thread waits for" : fmt::format("What its {} threads wait for", all)};
  for (size_t index = 0; index < std::min(groups.size(), kMostGroups); ++index)
    describe_threads(*view, groups[index], section.lines);

  // The rest go without stacks, but no call is left out.
  std::map<std::string, Value> rest;
  for (size_t index = kMostGroups; index < groups.size(); ++index) {
    Value& count = rest[view->label(groups[index].call).name];
    count = saturating_sum(count, groups[index].count);
  }
  std::vector<std::string> counts;
  counts.reserve(rest.size());
  for (const auto& [call, count] : rest) counts.push_back(fmt::format("{} ({})", call, count));
  if (!counts.empty()) section.lines.push_back("other threads: " + join(counts, ", "));
  return section;
}

Section goroutines_section(const Inquiry& inquiry) {
  // Older recordings lack the measure.
  const SnapshotPtr tab = inquiry.tab(tabs::kThreads);
  if (!tab || !tab->spec->measure("goroutines")) return {};
  auto view = inquiry.view(tabs::kThreads, {"call", "target", "user_stack"}, "goroutines");
  if (!view) return {};
  struct Group {
    std::pair<bool, Value> rank;  // those behind a lock come first
    std::string lead;
    const Label* stack;
  };
  std::vector<Group> groups;
  for (const View::Row call : rows_with(*view, View::kRoot, "goroutines")) {
    for (const View::Row target : rows_with(*view, call, "goroutines")) {
      const Label& lock = view->label(target);
      for (const View::Row stack : rows_with(*view, target, "goroutines")) {
        const Value count = view->value(stack, "goroutines");
        const Value age_ns = view->value(stack, "age_ns");
        groups.push_back({{is_named(lock), count},
                          fmt::format("{} in {}{}{}", count, view->label(call).name,
                                      is_named(lock) ? " on " + lock.name : "",
                                      age_ns > 0 ? ", for at least " + format_age(age_ns) : ""),
                          &view->label(stack)});
      }
    }
  }
  std::ranges::stable_sort(groups, std::greater(), &Group::rank);
  Section section{fmt::format("What its {} goroutines wait for", view->value(View::kRoot, "goroutines"))};
  for (size_t index = 0; index < std::min(groups.size(), kMostGroups); ++index) {
    const Group& group = groups[index];
    section.lines.push_back(group.lead + (is_named(*group.stack) ? ":" : ""));
    add_stack_lines("  ", *group.stack, section.lines);
  }
  if (groups.size() > kMostGroups)
    section.lines.push_back(fmt::format("and {} smaller groups", groups.size() - kMostGroups));
  return section;
}

Section running_section(const Inquiry& inquiry) {
  constexpr size_t kHottest = 3;
  auto view = inquiry.view(tabs::kThreads, {"user_stack", "stack"}, "samples");
  const Value all = view ? view->value(View::kRoot, "samples") : 0;
  if (!view || all <= 0) return {};
  const auto share = [&](View::Row row) {
    return pad_left(format_percent(view->value(row, "samples"), all), 4);
  };
  Section section;
  Value in_kernel = 0;
  // By whether it is the kernel's, and its name.
  std::map<std::pair<bool, std::string>, Value> by_function;
  const std::vector<View::Row> users = rows_with(*view, View::kRoot, "samples");
  for (size_t rank = 0; rank < users.size(); ++rank) {
    const Label& user = view->label(users[rank]);
    if (rank < kHottest && is_named(user))
      add_stack_lines(share(users[rank]) + " user: ", user, section.lines);
    if (rank < kHottest && !is_named(user))
      section.lines.push_back(share(users[rank]) + " without a user stack");
    size_t shown = rank;
    for (const View::Row row : rows_with(*view, users[rank], "samples")) {
      const Label& kernel = view->label(row);
      const Value samples = view->value(row, "samples");
      Value& sum = by_function[{is_named(kernel), is_named(kernel) ? kernel.name
                                                  : is_named(user) ? user.name
                                                                   : "[unknown]"}];
      sum = saturating_sum(sum, samples);
      if (!is_named(kernel)) continue;
      in_kernel = saturating_sum(in_kernel, samples);
      if (shown++ < kHottest) add_stack_lines("  " + share(row) + " kernel: ", kernel, section.lines);
    }
  }

  std::vector<std::pair<Value, std::string>> functions;
  functions.reserve(by_function.size());
  for (const auto& [function, samples] : by_function)
    functions.emplace_back(samples, brief_symbol(function.second) + (function.first ? " (kernel)" : ""));
  std::ranges::sort(functions, std::greater());
  functions.resize(std::min(functions.size(), kHottest));
  std::vector<std::string> hottest;
  hottest.reserve(functions.size());
  for (const auto& [samples, name] : functions) hottest.push_back(format_percent(samples, all) + " " + name);
  section.lines.insert(section.lines.begin(), "hottest functions: " + join(hottest, ", "));
  section.title = fmt::format("Where it runs ({} sample{}, {} in the kernel)", all, all == 1 ? "" : "s",
                              format_percent(in_kernel, all));
  return section;
}

}  // namespace

std::vector<Section> pages::threads(const Inquiry& inquiry) {
  std::vector<Section> sections{goroutines_section(inquiry), waits_section(inquiry),
                                running_section(inquiry)};
  std::erase_if(sections, [](const Section& section) { return section.lines.empty(); });
  if (const SnapshotPtr tab = inquiry.tab(tabs::kThreads);
      tab && !tab->health.note.empty() && !sections.empty())
    sections.back().lines.push_back("note: " + tab->health.note);
  return sections;
}

}  // namespace kerntop
