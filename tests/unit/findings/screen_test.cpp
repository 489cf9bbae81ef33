#include "findings/explanation.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/test.hpp"
#include "tests/unit/tui_rig.hpp"

namespace kerntop::made_up {
namespace {

// Three clients hang on a stopped daemon, a database waits behind a backup, and a worker is at its quota.
Frame three_incidents() {
  std::vector<Stuck> hung;
  std::vector<Blamed> blamed;
  SnapshotBuilder why(why_spec());
  SnapshotBuilder sched(sched_spec());
  const auto stalled = [&](const Task& task, Id part, Value time_ns) {
    why.add(task, {}, {{"stall_ns", time_ns}, {part, time_ns}});
    sched.add(task, {}, {{"runnable_ns", part.text == "throttled_ns" ? time_ns : 0}});
  };
  for (const int32_t pid : {21, 22, 23}) {
    hung.push_back({.type = "fuse",
                    .waits = {"on the FUSE mount /mnt/share"},
                    .chain = {pid, 20},
                    .stopped = true,
                    .age_ns = kTenMinutes,
                    .name = "client",
                    .container = "shop/web-0",
                    .owner_container = "mounter.service"});
    const Task client = process(pid, "client", "/", "shop/web-0");
    blamed.push_back(
        {client, CulpritLabels::of(process(20, "client", "/", "mounter.service"), true), 1000, Cause::peer});
    stalled(client, "other_wait_ns", kSecond);
  }
  const Task db = process(30, "db", "/", "db.service");
  blamed.push_back({db, CulpritLabels::of(process(31, "backup", "/", "backup.service"), true), 700,
                    Cause::disk, &waits::journal_commit});
  stalled(db, "io_wait_ns", 700 * kMillisecond);
  blamed.push_back({process(40, "worker"),
                    CulpritLabels::named({Culprit::Kind::cpu_max}, named_label("/queue")), 800,
                    Cause::quota});
  stalled(process(40, "worker"), "throttled_ns", 800 * kMillisecond);
  for (int32_t pid = 50; pid < 56; ++pid) stalled(process(pid, "noise"), "cpu_wait_ns", 5 * kMillisecond);
  return frame({why.finish(kSecond), stuck(hung), sched.finish(kSecond), blame(blamed)});
}

std::string after(const std::u32string& keys, Size size = {80, 24}) {
  return rig::screen_after({three_incidents()}, keys, size);
}

TEST_CASE("three incidents are all on the first screen, the hang first, and noise is folded") {
  const std::string screen = after(U"");
  CHECK(screen.find("● client 21") < screen.find("◆ worker 40"));
  CHECK_THAT(screen,
             Has("(mounter.service,") && Has("cpu.max in cgroup") && Has("backup 31 (backup.service)"));
  CHECK_THAT(screen,
             Has("fuse 10m") && Has("6 more with nothing to report") && !Has("noise") && !Has("OTHER  "));
}

TEST_CASE("a finding can be selected, and leads to its evidence and its rows") {
  CHECK_THAT(after(U"kkkk\n"),
             Has("critical, hang") && Has("client 23 (shop/web-0)") && Has("confirm  ps -L"));
  CHECK_THAT(after(U"kkk\n\n"), Has("[2 Stuck]") && Has("client 20 [T]"));
  CHECK_THAT(after(U"fj\n"), Has("cat /sys/fs/cgroup/queue/cpu.stat"));
  CHECK_THAT(after(U"fj\n\n"), Has("[4 Blame]") && Has("[cpu.max]") && !Has("backup"));
  CHECK(after(U"fj\n\n\x1b") == after(U""));
}

TEST_CASE("Enter always arrives at rows that account for the time") {
  CHECK_THAT(after(U"\n\n"), Has("[2 Stuck]") && Has("client 20 [T]"));
  const std::string quota = after(U"/worker\n\n\n");
  CHECK_THAT(quota, Has("[3 Sched]") && Has("RUNQ▼") && Has("worker 40") && Has("800ms") && !Has("db 30"));
  // No tab here has the database's requests, so its own time is the evidence.
  CHECK_THAT(after(U"4/db.service\n\n"), Has("[1 Why]") && Has("700ms"));
  for (const char32_t tab : {U'1', U'4'}) {
    for (size_t row = 0; row < 12; ++row)
      CHECK_THAT(after(tab + std::u32string(row, U'j') + U"\n\n"),
                 !Has("No row matches") && !Has("Nothing to show"));
  }
}

TEST_CASE("a culprit's row has its own container, never its victim's") {
  const auto row_of = [](const std::string& screen, const std::string& start) {
    const size_t begin = screen.find(start);
    return screen.substr(begin, screen.find('\n', begin) - begin);
  };
  CHECK_THAT(row_of(after(U"4", {140, 40}), "▾ backup 31"), Has("backup.service") && !Has("db.service"));
  CHECK_THAT(row_of(after(U"2", {140, 40}), "▾ client 20"), Has("mounter.servi") && !Has("shop/web-0"));
}

TEST_CASE(
    "the page about a culprit says whom it holds up, and the page about the machine has every finding") {
  const Frame troubled = three_incidents();
  const std::vector<Section> page = explanation(troubled, process(20, "daemon").process);
  CHECK_THAT(page.at(1).lines.at(0), Has("It holds others up"));
  CHECK(page.at(2).title == "Whom it holds up");
  CHECK_THAT(page[2].lines.at(1), Has("client 21 (shop/web-0), client 22 (shop/web-0), client 23"));
  CHECK(machine_explanation(troubled, {}).at(4).title == "Finding 3 of 3: warning, stall");
}

TEST_CASE("the table stays where it is when a finding comes and goes") {
  const auto heading_row = [](const std::u32string& keys) {
    const std::string screen =
        rig::screen_after({slow(1, {{"a", kSecond}, {"b", kSecond}, {std::string(500, 'c'), kSecond}}),
                           slow(2, {{"a", kSecond}})},
                          keys, {80, 24}, {.from_start = true});
    return std::count(screen.begin(), screen.begin() + static_cast<ptrdiff_t>(screen.find("CULPRIT /")),
                      '\n');
  };
  CHECK(heading_row(U"") == heading_row(U"]"));
}

TEST_CASE("the findings, their pages and their menus survive any size of screen") {
  for (const size_t width : {1U, 3U, 12U, 30U, 61U}) {
    for (const size_t height : {1U, 2U, 5U, 6U, 9U}) {
      for (const char32_t* keys : {U"kk", U"k\n", U"fj", U"fj\n", U"!"})
        CHECK(!after(keys, {width, height}).empty());
    }
  }
}

TEST_CASE("a sentence that is too long keeps its end") {
  const auto lines =
      fit_sentence("victim waits " + std::string(300, 'x') + " held by backup 7.", {39, 3}, Charset::ascii);
  REQUIRE(lines.size() == 3);
  CHECK((lines[0].starts_with("victim waits") && lines[2] == "... held by backup 7."));
}

TEST_CASE("each CPU has a bar where there is room, and figures near their limits have a colour") {
  Frame busy = three_incidents();
  busy.machine = {{"cpus", int64_t{2}},
                  {"io_pressure", int64_t{79}},
                  {"cpu_busy_percents", std::vector<int64_t>{100, 7}}};
  CHECK_THAT(rig::screen_after({busy}, U"", {120, 40}), Has("   0 ▆▆▆") && Has("100%   1 "));
  CHECK_THAT(rig::screen_after({busy}, U""), !Has("   0 ▆▆▆"));
  const std::vector<Line::Span> spans = draw_machine(busy, 200, Charset::utf8).at(0).spans();
  CHECK(std::ranges::find(spans, "79% ", &Line::Span::text)->style == Style::error);
}

}  // namespace
}  // namespace kerntop::made_up
