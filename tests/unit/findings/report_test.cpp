#include "base/text.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/test.hpp"
#include "tests/unit/tui_rig.hpp"
#include "writers/writer.hpp"

namespace kerntop::made_up {
namespace {

SnapshotPtr quiet_why(const Health& health = {}) {
  SnapshotBuilder why(why_spec());
  facts::add(why, process(7, "db"), {}, {0, 0, 0, 0, 0, 0, 0, 0, 0, kSecond});
  why.health() = health;
  return why.finish(kSecond);
}

TEST_CASE("the first finding holds steady, but gives way to a stall that lasts or overwhelms") {
  Findings findings;
  const auto first = [&](Value mail_ms, Value print_ms) {
    const Report report =
        findings.next(slow(1, {{"mail", mail_ms * kMillisecond}, {"print", print_ms * kMillisecond}}), {});
    CHECK(report.headline == report.findings.at(0).sentence);
    return report.findings[0].victims.at(0).name;
  };
  CHECK(first(500, 0) == "mail");
  for (int second = 0; second < 5; ++second) CHECK(first(400, 600) == "mail");
  CHECK(first(400, 600) == "print");
  CHECK(first(900, 200) == "mail");
  CHECK(first(0, 200) == "print");
}

TEST_CASE("a finding keeps its id and its date for as long as it lasts") {
  Findings findings;
  const Finding first = findings.next(slow(100, {{"mail", kSecond}}), {}).findings.at(0);
  const Finding later = findings.next(slow(105, {{"mail", kSecond / 2}}), {}).findings.at(0);
  CHECK((first.id == later.id && first.since_ns == 99 * kSecond && later.since_ns == first.since_ns));
  CHECK(findings.next(slow(200, {{"mail", kSecond}}), {}).findings.at(0).since_ns == 199 * kSecond);
}

TEST_CASE("an all-clear is given only for what was seen") {
  CHECK(report_on(frame({quiet_why()})).headline == "Nothing is stalled: no wait was measured in 1.0s.");
  for (const SnapshotPtr& other : {empty_snapshot(stuck_spec(), State::unavailable, "no room"),
                                   quiet_why({State::degraded, "no room"}), quiet_why({.note = "no room"})}) {
    const Report report = report_on(frame({other, quiet_why()}));
    CHECK_THAT(report.headline, Has("no room") && !Has("Nothing is stalled"));
    CHECK((report.headline.starts_with("Nothing") && report.blind.size() == 1));
  }
  CHECK_THAT(report_on(frame({empty_snapshot(why_spec(), State::off)})).headline,
             Has("Nothing is known of stalls"));
}

TEST_CASE("a filter that matches nothing says so") {
  CHECK(report_on(frame({quiet_why()}), {.pids = {8}}).headline == "Nothing matches pid 8.");
  CHECK(report_on(frame({quiet_why()}), {.search = "web"}).blind ==
        std::vector<std::string>{"nothing matches 'web'"});
  CHECK_THAT(report_on(frame({quiet_why()}), {.pids = {7}}).headline, Has("Nothing is stalled"));
  Frame live = frame({stuck({})});
  live.machine.push_back({"watched_threads", int64_t{0}});
  CHECK(report_on(live).headline == "Nothing matches the filter.");
}

TEST_CASE("findings are in every format that has a place for them") {
  const Frame troubled = slow(5, {{"<mail>", kSecond}});
  const auto text = [&](const char* format) { return format_named(format).make({})->render(troubled); };
  CHECK_THAT(text("text"), Has("behind hog 101.\n  confirm: pidstat -u -t -p 1,101 1 3\n"));
  CHECK_THAT(text("json"), Has(R"("kind":"stall","severity":"warning")") &&
                               Has(R"("culprit":{"type":"process","name":"hog","pid":101)"));
  CHECK_THAT(text("html"), Has("&#60;mail&#62; 1 spent 100%") && Has("<code>pidstat"));
  CHECK_THAT(text("prometheus"), Has(R"(kerntop_findings{kind="stall",severity="warning"} 1)") &&
                                     Has(R"(kerntop_findings{kind="hang",severity="critical"} 0)"));
}

TEST_CASE("a name in a suggested command stays text") {
  CHECK(shell_word("/srv/db.lock") == "/srv/db.lock");
  CHECK(shell_word("a b;$(rm)'") == R"('a b;$(rm)'\''')");
  CHECK(shell_word("a\n\x1b'\\") == R"($'a\x0a\x1b\x27\x5c')");
  CHECK(shell_word("") == "''");
}

TEST_CASE("three incidents among ten quiet minutes are listed, and no passing stall is") {
  const auto writer = format_named("incidents").make({});
  std::string log;
  std::vector<Frame> frames;
  for (int64_t second = 1; second <= 600; ++second) {
    frames.push_back(
        slow(second, {{"lasts", second > 100 && second <= 130 ? kSecond : 0},
                      {"recurs", second > 300 && second <= 340 && second % 10 == 0 ? kSecond / 2 : 0},
                      {"blip", second % 97 == 0 ? 5 * kSecond : 0},
                      {"unfinished", second > 590 ? kSecond : 0}}));
    log += writer->render(frames.back());
  }
  std::vector<std::string> beginnings;
  for (const std::string& line : split(log + writer->postscript(), "\n"))
    beginnings.push_back(line.substr(0, line.find(" spent")));
  CHECK(beginnings == std::vector<std::string>{
                          "1970-01-01T00:01:40Z began: lasts 1",
                          "1970-01-01T00:02:10Z ended after 30.0s, with 30.0s lost: lasts 1",
                          "1970-01-01T00:05:09Z began: recurs 2",
                          "1970-01-01T00:05:40Z ended after 31.0s, with 2.0s lost: recurs 2",
                          "1970-01-01T00:09:50Z began: unfinished 4",
                          "1970-01-01T00:10:00Z last seen after 10.0s, with 10.0s lost: unfinished 4"});
  CHECK_THAT(rig::screen_after(frames, U"!"),
             Has("30.0s") && Has("lasts 1") && Has("recurs 2") && !Has("blip"));
  CHECK_THAT(rig::screen_after(frames, U"!j\n"), Has("frame 310/600") && Has("recurs 2 spent"));
}

TEST_CASE("an incident is dated from when its hang began, and counts its victims") {
  const auto writer = format_named("incidents").make({});
  std::string log;
  for (int64_t second = 1000; second < 1005; ++second)
    log += writer->render(frame(
        {stuck({{.chain = {second, 11}, .stopped = true, .age_ns = (second - 859) * kSecond}})}, second));
  CHECK_THAT(log, Has("1970-01-01T00:14:19Z began"));
  CHECK_THAT(writer->postscript(), Has("with 5.0s lost by 5 processes"));
}

}  // namespace
}  // namespace kerntop::made_up
