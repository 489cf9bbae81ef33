#include <random>

#include "collectors/resources/concern.hpp"
#include "collectors/resources/hot_spots.hpp"
#include "collectors/tabs/memory/tab.hpp"
#include "collectors/tabs/resources/tab.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

constexpr Value kMib = 1 << 20;

Someone named(int32_t pid, const std::string& name) { return {made_up::process(pid, name), true}; }

SnapshotPtr resources_with(const std::vector<Concern>& concerns) {
  SnapshotBuilder builder(resources_spec());
  for (const Concern& concern : concerns) concern.add_to(builder);
  return builder.finish(kSecond);
}

Concern kill_at(int64_t seconds_ago) {
  Concern kill(concern_type::kLogged, 1, "java");
  kill.set_text("event", logged::kOomKill).set_text("detail", "memory.max").set_text("limit_cgroup", "/shop");
  kill.set("time_ns", made_up::frame({}).time_ns - seconds_ago * kSecond)
      .set("amount", 2048 * kMib)
      .set("limit_bytes", 2048 * kMib);
  kill.involve(named(5120, "java"), role::kVictim);
  return kill;
}

Concern full_disk() {
  Concern disk(concern_type::kFill, 2, "/my data");
  disk.set_text("resource", resource::kBlocks)
      .set_text("state", fill_state::kRefusing)
      .set_text("at", "/my data");
  disk.set("used", 100 * kMib).set("limit", 100 * kMib);
  disk.involve(named(10, "db"), role::kVictim, 4);
  disk.involve(named(11, "logger"), role::kKeeper, 60 * kMib, "/my data/old.log");
  return disk;
}

// Sizes are in MiB, and times in seconds.
Severity leak_severity(Value holds, Value each_second, Value span, Value age, Value room, Value limit) {
  Concern leak(concern_type::kLeak, 3, "");
  leak.set_text("form", held_as::kHeap).set("bytes", holds * kMib).set("gained", each_second * span * kMib);
  leak.set("span_ns", span * kSecond)
      .set("age_ns", age * kSecond)
      .set("room", room * kMib)
      .set("limit", limit * kMib);
  leak.set("left_ns", room * kSecond / each_second).set("per_hour", each_second * 3600 * kMib);
  leak.involve(named(7, "app"), role::kUser, holds * kMib);
  return made_up::findings_in({resources_with({leak})}).at(0).severity();
}

}  // namespace

TEST_CASE("a kernel function is the hottest only if the process spends that time in the kernel") {
  const auto [kernel_percent, told] = GENERATE(
      table<Value, std::string>({{2, "is burn_cycles"}, {90, "is the kernel's exit_to_user_mode_prepare"}}));
  Concern busy(concern_type::kBusy, 4, "");
  busy.set("percent", Value{92}).set("kernel_percent", kernel_percent);
  HotSpot{"exit_to_user_mode_prepare", true, {"burn_cycles", "main"}, 60}
      .checked_against(kernel_percent)
      .describe(busy);
  busy.involve(named(7, "miner"), role::kUser, kSecond);
  const Finding finding = made_up::findings_in({resources_with({busy})}).at(0);
  CHECK_THAT(finding.sentence, Has(told));
  CHECK_THAT(finding.evidence.at(0),
             Has(kernel_percent < 30 ? "in burn_cycles, called from main" : "in exit_to_user"));
}

TEST_CASE("a full file system outranks its stalls, and the past comes last") {
  const auto found =
      made_up::findings_in({resources_with({kill_at(360), full_disk()}),
                            made_up::blame({{made_up::process(10, "db"), made_up::rival(9, "jbd2"), 900}})});
  REQUIRE(found.size() == 3);
  CHECK(found[0].sentence ==
        "The file system at /my data has used all 100M of its space, so calls of db 10 fail; logger 11 holds "
        "60.0M of deleted "
        "files open, such as /my data/old.log.");
  CHECK(found[0].confirm == "df -h '/my data'; ls -l /proc/11/fd | grep deleted");
  CHECK(found[0].culprit.pid == 11);
  CHECK(found[2].sentence ==
        "The OOM killer killed java 5120 at 2.0G 6m ago, at memory.max of 2.0G in cgroup /shop.");
  CHECK(found[2].severity() == Severity::warning);
  CHECK(made_up::findings_in({resources_with({kill_at(3000)})}).at(0).severity() == Severity::note);
}

TEST_CASE("a filter keeps the concerns of its tasks, with their culprits") {
  const Frame frame = made_up::frame({resources_with({kill_at(5), full_disk()})});
  const Report report = Findings().next(frame, {.pids = {10}});
  REQUIRE(report.findings.size() == 1);
  CHECK(report.findings[0].culprit.pid == 11);
}

TEST_CASE("growth is a warning once it has taken much of the room") {
  CHECK(leak_severity(600, 10, 1, 60, 600, 4000) == Severity::warning);
  CHECK(leak_severity(900, 1, 1, 9000, 100, 1024) == Severity::warning);
  CHECK(leak_severity(100, 1, 40, 9000, 100, 8000) == Severity::warning);
  // A runtime that warms up, a compiler, and a large database that allocates for a moment.
  CHECK(leak_severity(200, 40, 5, 5, 1500, 2048) == Severity::note);
  CHECK(leak_severity(600, 30, 20, 20, 7000, 16000) == Severity::note);
  CHECK(leak_severity(9000, 100, 1, 900'000, 6000, 16000) == Severity::note);
}

TEST_CASE("no concern of a damaged recording trips up a rule") {
  std::mt19937_64 random(5);
  const auto pick = [&](const auto& from) { return from[random() % std::size(from)]; };
  const std::array<Value, 5> numbers{0, 1, -1, INT64_MAX, INT64_MIN};
  for (int round = 0; round < 500; ++round) {
    namespace type = concern_type;
    Concern concern(pick(std::array{type::kFill, type::kLogged, type::kFailures, type::kForks, type::kBusy,
                                    type::kLeak, type::kShortage}),
                    1, "{}");
    concern.set_text("resource",
                     pick(std::array{resource::kDescriptors, resource::kBlocks, resource::kTcpPorts}));
    concern.set_text(
        "event", pick(std::array{logged::kOomKill, logged::kCrash, logged::kHungTask, logged::kReadOnly}));
    for (const char* field :
         {"used", "limit", "time_ns", "first_ns", "third_last_ns", "count", "status", "bytes", "gained",
          "span_ns", "left_ns", "room", "held", "stalled_percent", "per_hour", "amount", "percent"})
      concern.set(field, pick(numbers));
    concern.involve(named(1, "{0}"),
                    pick(std::array{role::kUser, role::kVictim, role::kStarter, role::kKeeper}),
                    pick(numbers));
    for (const Finding& finding : made_up::findings_in({resources_with({concern})}))
      CHECK(finding.sentence.size() > 10);
  }
}

TEST_CASE("the parts of memory show only when they are grouped by") {
  SnapshotBuilder builder(memory_spec({.parts = true}));
  const Task task = made_up::process(7, "app");
  builder.add(task, {}, {{"rss_bytes", 5}, {"peak_rss_bytes", 5}});
  builder.add(task, {{"part", named_label("processes")}, {"holder", task.process}}, {{"used_bytes", 4}});
  builder.add({}, {{"part", named_label("free")}}, {{"used_bytes", 90}});
  const SnapshotPtr tab = builder.finish(kSecond);
  View usual(tab, Preferences().query_for(*tab->spec));
  CHECK(usual.children(View::kRoot).size() == 1);
  CHECK(usual.value(View::kRoot, "rss_bytes") == 5);
  View parts(tab, Preferences{.group_by = {"part", "holder"}}.query_for(*tab->spec));
  CHECK(parts.label(parts.children(View::kRoot).first).name == "free");
  CHECK(parts.value(View::kRoot, "used_bytes") == 94);
}

}  // namespace kerntop
