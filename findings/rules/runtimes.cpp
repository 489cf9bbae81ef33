// What holds up all of a program's threads at once: a JVM's pauses, and Python's GIL.
#include <fmt/core.h>

#include "findings/hangs.hpp"
#include "findings/losses.hpp"
#include "findings/ranking.hpp"
#include "findings/rules.hpp"

namespace kerntop {
namespace {

// A JVM that is warming up, or growing its heap, pauses for a while and is well. So it is judged over this
// long.
constexpr int64_t kPausesOverNs = 10 * kSecond;
constexpr double kMuchPaused = 0.3;

// The part of the latest intervals for which the process was paused.
double lasting_pause(const Inquiry& inquiry, const LabelPtr& process, Value paused_ns, int64_t interval_ns) {
  for (const Past::Entry& entry : inquiry.past.of(tabs::kRuntimes)) {
    if (inquiry.frame.time_ns - entry.time_ns > kPausesOverNs) continue;
    View earlier(entry.snapshot, {.filter = Filter::of_process(process)});
    paused_ns = saturating_sum(paused_ns, std::max<Value>(earlier.value(View::kRoot, "paused_ns"), 0));
    interval_ns = saturating_sum(interval_ns, entry.snapshot->interval_ns);
  }
  return static_cast<double>(paused_ns) / static_cast<double>(interval_ns);
}

void add_pauses(const Inquiry& inquiry, std::vector<Finding>& into) {
  // So severe a pause needs no history.
  constexpr double kNearlyStopped = 0.7;
  std::optional<View> view = inquiry.view(tabs::kRuntimes, {"process"}, "paused_ns");
  for (View::Rows rows = view ? view->children(View::kRoot) : View::Rows(); view && !rows.empty();
       ++rows.first) {
    const int64_t interval_ns = std::max<int64_t>(view->snapshot().interval_ns, 1);
    const Value paused_ns = std::clamp<Value>(view->value(rows.first, "paused_ns"), 0, interval_ns);
    const double share = static_cast<double>(paused_ns) / static_cast<double>(interval_ns);
    if (share < kMuchPaused) break;
    const LabelPtr& process = view->shared_label(rows.first);
    const bool lasts =
        share >= kNearlyStopped || lasting_pause(inquiry, process, paused_ns, interval_ns) >= kMuchPaused;
    const bool collects = view->value(rows.first, "collecting_ns") > paused_ns / 2;
    const Party party = inquiry.party(*process);
    into.push_back({.id = mix(hash_text("gc"), process->key),
                    .kind = FindingKind::gc,
                    .harm = lasts ? Harm::slows : Harm::none,
                    .size = share,
                    .sentence = fmt::format(
                        "{} spent {} of its time with all its Java threads stopped, {}", party.words(),
                        format_percent(paused_ns, interval_ns),
                        collects ? "in garbage collection" : "at safepoints other than garbage collection"),
                    .lost_ns = paused_ns,
                    .certain = true,
                    .victims = {party},
                    .culprit = party,
                    .confirm = fmt::format("jstat -gcutil {} 1000 3", party.pid),
                    .lead = {std::string(tabs::kSched), Filter::of_process(process)}});
  }
}

// Such as ", held by its thread worker 812 in crunch (/srv/app.py:9)".
std::string holder_clause(const Inquiry& inquiry, const LabelPtr& process) {
  const auto holder =
      largest_path(inquiry.frame, tabs::kRuntimes, Filter::of_process(process), {"gil_holder"});
  if (holder.empty() || !is_named(*holder[0])) return ", held by its other threads";
  const std::vector<std::string>& frames = holder[0]->texts("user_frames");
  return fmt::format(", held just now by its thread {}{}", holder[0]->tid,
                     frames.empty() ? "" : " in " + frames[0]);
}

void add_gil_waits(const Inquiry& inquiry, std::vector<Finding>& into) {
  // Threads that share one interpreter always wait for it a little.
  constexpr Value kMuchWaitedDivisor = 4;
  std::optional<View> view = inquiry.view(tabs::kBlame, {"wait", "process"}, "caused_ns");
  for (View::Rows kinds = view ? view->children(View::kRoot) : View::Rows(); view && !kinds.empty();
       ++kinds.first) {
    if (WaitKind::with_words(view->label(kinds.first).name) != &waits::python_gil) continue;
    const int64_t interval_ns = std::max<int64_t>(view->snapshot().interval_ns, 1);
    for (View::Rows rows = view->children(kinds.first); !rows.empty(); ++rows.first) {
      const Value lost_ns = view->value(rows.first, "caused_ns");
      if (lost_ns < interval_ns / kMuchWaitedDivisor) break;
      const LabelPtr& process = view->shared_label(rows.first);
      const Party party = inquiry.party(*process);
      const Value threads = view->value(rows.first, "victims");
      into.push_back({.id = stall_id(Cause::lock, party),
                      .size = std::min(static_cast<double>(lost_ns) / static_cast<double>(interval_ns), 2.0),
                      .sentence = fmt::format(
                          "{} spent {} {}{}", party.words(),
                          threads > 1 ? fmt::format("{} in {} threads", format_duration(lost_ns), threads)
                                      : format_percent(lost_ns, interval_ns) + " of a thread's time",
                          waits::python_gil.activity, holder_clause(inquiry, process)),
                      .lost_ns = lost_ns,
                      .certain = true,
                      .victims = {party},
                      .culprit = party,
                      .confirm = fmt::format("py-spy top --nonblocking --gil --pid {}", party.pid),
                      .lead = {std::string(tabs::kWhy), Filter::of_process(process)}});
    }
  }
}

}  // namespace

std::vector<Finding> rules::runtimes(const Inquiry& inquiry) {
  std::vector<Finding> found;
  add_pauses(inquiry, found);
  add_gil_waits(inquiry, found);
  return found;
}

}  // namespace kerntop
