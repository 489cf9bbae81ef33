#include "model/columns.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/queues_tab.hpp"
#include "tests/unit/test.hpp"
#include "tests/unit/tui_rig.hpp"
#include "tui/escape_sequences.hpp"
#include "tui/findings_pane.hpp"

namespace kerntop {
namespace {

struct Job {
  int32_t pid;
  std::string name;
  Value first;
  Value last;
  std::string user = "root";
};

// A tab with more parts than 80 columns hold.
Frame jobs_frame(const std::vector<Job>& jobs) {
  auto spec = columns::process_tab("jobs", "Jobs", "jobs by phase");
  for (int rank = 0; rank < 9; ++rank) {
    spec->measures.push_back(columns::counter(fmt::format("phase{}_ns", rank), fmt::format("PHASE{}", rank),
                                              Unit::nanoseconds, rank, ""));
    spec->presentation.parts.push_back(spec->measures.back().id);
  }
  spec->levels = {"process"};
  spec->sort = "phase0_ns";
  spec->presentation.idle_measures = {"phase7_ns"};
  SnapshotBuilder builder(spec);
  for (const Job& job : jobs) {
    Task task;
    task.process = std::make_shared<Label>(
        Label{mix(1, job.pid), job.name, job.pid, 0, false, {{"command", job.name + " --serve"}}});
    task.container = named_label("shop/" + job.name);
    task.user = named_label(job.user);
    builder.add(task, {}, {{"phase0_ns", job.first}, {"phase7_ns", 5}, {"phase8_ns", job.last}});
  }
  return {kSecond, kSecond, kUnknown, {}, {builder.finish(kSecond)}};
}

Frame forty_jobs() {
  std::vector<Job> jobs;
  for (int32_t pid = 1; pid <= 40; ++pid) jobs.push_back({pid, fmt::format("job{:02}", pid), 100 - pid, pid});
  return jobs_frame(jobs);
}

std::pair<std::optional<char32_t>, size_t> after_escape(const std::u32string& input) {
  size_t used = 0;
  const auto key =
      read_escape_sequence([&] { return used < input.size() ? std::optional(input[used++]) : std::nullopt; });
  return {key, used};
}

}  // namespace

TEST_CASE("sorting shows the top unless a row has been chosen, and says what is out of sight") {
  CHECK_THAT(rig::screen_after({forty_jobs()}, U"R"), Has("job40") && !Has("job01") && Has("↓22"));
  CHECK_THAT(rig::screen_after({forty_jobs()}, U"jR"), Has("job02") && !Has("job40") && Has("↑21 ↓1"));
}

TEST_CASE("a row shows its largest part at any width, and rows with nothing to report fold away") {
  const Frame frame = jobs_frame({{1, "busy", 900 * kMillisecond, 0},
                                  {2, "stopped", 0, kSecond},
                                  {3, "sleeper", 0, 0},
                                  {4, "dozer", 0, 0}});
  for (const size_t width : {40U, 60U, 80U})
    CHECK_THAT(rig::screen_after({frame}, U"", {width, 24}),
               Has("PHASE8 1.0s") && Has("2 more with nothing") && !Has("dozer"));
  CHECK_THAT(rig::screen_after({frame}, U"jj\n"), Has("dozer") && Has("sleeper"));
  CHECK_THAT(rig::screen_after({frame}, U"/doz\n"), Has("dozer 4") && !Has("nothing to report"));
}

TEST_CASE("a wide screen says who each row is, and so do the details, the search and the filters") {
  const Frame frame = jobs_frame({{1, "db", 900, 0, "postgres"}, {2, "web", 5, 0, "www"}});
  CHECK_THAT(rig::screen_after({frame}, U"", {200, 30}),
             Has("CONTAINER") && Has("shop/db") && Has("postgres") && Has("db --serve") && !Has("MOSTLY"));
  CHECK_THAT(rig::screen_after({frame}, U"i"),
             Has("command db --serve") && Has("user postgres") && Has("container shop/db"));
  CHECK_THAT(rig::screen_after({frame}, U"/b --s\n"), Has("db 1") && Has("web 2"));
  CHECK_THAT(rig::screen_after({frame}, U"uwww\n"), Has("web 2") && !Has("db 1") && Has("user:www"));
  CHECK_THAT(rig::screen_after({frame}, U"gu"), Has("USER / PROCESS") && Has("postgres"));
  CHECK_THAT(rig::screen_after({frame}, U"e"), Has("command    db --serve") && Has("container  shop/db"));
}

TEST_CASE("a key that does nothing says so") {
  CHECK_THAT(rig::screen_after({forty_jobs()}, U"y"), Has("y does nothing"));
  CHECK_THAT(rig::screen_after({forty_jobs()}, U"5"), Has("there is no tab 5"));
  CHECK_THAT(rig::screen_after({forty_jobs()}, U"J"), Has("no details to scroll"));
}

TEST_CASE("slow work shows its progress, and keys answer meanwhile") {
  rig::FixedFeed feed(std::vector<Frame>(10, queues::frame(1, {{"mail", kSecond}})));
  feed.holds_jobs = true;
  App app(feed, {}, {});
  const auto screen_after = [&](const std::u32string& keys, size_t steps) {
    for (const char32_t key : keys) app.handle({key});
    app.draw({80, 24});
    feed.work(steps);
    app.take_news();
    return rig::text_of(app.draw({80, 24}));
  };
  CHECK_THAT(screen_after(U"c", 0), Has("Adding up the frames: 0%"));
  CHECK(feed.frames_read() == 0);
  CHECK_THAT(screen_after(U"/m", 4), Has("Adding up the frames: 40%") && Has("Search: m"));
  CHECK_THAT(screen_after(U"\n", 6), Has("10.0s"));
  CHECK_THAT(screen_after(U"0", 0), Has("frame 10/10"));
  CHECK_THAT(screen_after(U"", 1), Has("frame 1/10"));
}

TEST_CASE("an event stays on the screen for a minute, and is marked on the sparkline") {
  std::vector<Frame> frames{queues::frame(1, {}, {{"fire", kSecond, "the mail room burned"}})};
  for (int64_t second = 2; second <= 61; ++second) frames.push_back(queues::frame(second, {}));
  CHECK_THAT(rig::screen_after(frames, U""), Has("the mail room burned.") && Has("\n !"));
  frames.push_back(queues::frame(62, {}));
  CHECK_THAT(rig::screen_after(frames, U""), !Has("burned") && Has("\n !"));
}

TEST_CASE("stacks of one name are told apart, and a bare address says where it is taken") {
  auto spec = std::make_shared<TabSpec>(*queues::spec());
  spec->dimensions = {{"mutex", Kind::address}, {"calls", Kind::stack}};
  spec->levels = {"mutex", "calls"};
  spec->presentation = {};
  SnapshotBuilder builder(spec);
  for (const std::string caller : {"pipe_write", "futex_wake"}) {
    const std::vector<std::string> frames{"wake", "common", caller};
    builder.add({},
                {{"mutex", named_label("0xff00", {{"address", std::string("0xff00")}})},
                 {"calls", keyed_label(hash_text(caller), "wake", {{"frames", frames}})}},
                {{"delay_ns", 1}});
  }
  const Frame frame{kSecond, kSecond, kUnknown, {}, {builder.finish(kSecond)}};
  CHECK_THAT(rig::screen_after({frame}, U"+"),
             Has("in wake: 0xff00") && Has("wake < pipe_write") && Has("wake < futex_wake"));
}

TEST_CASE("a common escape sequence is its key, and any other is ignored whole") {
  using Read = std::pair<std::optional<char32_t>, size_t>;
  CHECK(after_escape(U"") == Read{key::kEscape, 0});
  CHECK(after_escape(U"[4~q") == Read{key::kEnd, 3});
  CHECK(after_escape(U"[[Aq") == Read{key::kF0 + 1, 3});
  for (const std::u32string unknown : {U"Oq", U"[1;5q", U"[?62;4c", U"[200~", U"q", U"\x1b[9q",
                                       U"]11;rgb:1/2/3\a", U"P1$rq\x1b\\", U"[M q1"})
    CHECK(after_escape(unknown + U"q") == Read{std::nullopt, unknown.size()});
}

}  // namespace kerntop
