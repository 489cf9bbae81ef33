#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "model/headline.hpp"
#include "model/incidents.hpp"
#include "recording/recording.hpp"
#include "tests/unit/queues_tab.hpp"
#include "tests/unit/test.hpp"
#include "tests/unit/tui_rig.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

std::string rendered(const Format& format, const Frame& frame) {
  const auto writer = format.make({});
  std::string text;
  for (int repeat = 0; repeat < 3; ++repeat) text = writer->render(frame);
  return writer->preamble() + text;
}

}  // namespace

TEST_CASE("a tab that no other file knows of is in the TUI, every format and a recording") {
  const Frame frame = queues::frame(5, {{"mail", kSecond}});
  const std::map<std::string, std::string> expected{
      {"text",
       "mail is slow.\n\n[queues] how long jobs wait\n  DELAY GROWTH SHARE  QUEUE / WORKER\n   1.0s     -3  "
       "100%  mail\n"},
      {"json",
       R"({"kind":"worker","name":"clerk","pid":42,"exited":false,"delay_ns":1000000000,"growth":-3,)"},
      {"csv",
       "queue,worker,delay_ns,growth,worker_pid\r\n1970-01-01T00:00:05.000Z,1000000000,mail,clerk,1000000000,"
       "-3,42\r\n"},
      {"folded", "mail;clerk 1000000000\n"},
      {"html", "mail</td><td>1.0s</td><td>-3</td>"},
      {"prometheus", "gauge\nkerntop_queues_growth{queue=\"mail\",worker=\"clerk\"} -9\n"},
      {"incidents", "1970-01-01T00:00:04Z began: mail is slow.\n"}};
  Fd file(memfd_create("recording", 0));
  REQUIRE(write_all(file.get(), file_header() + encode_record(FramePacker().pack(frame))) == 0);
  const FramePtr read_back = Recording(Fd(dup(file.get())), {queues::spec()}).frame(0);
  for (const Format& format : formats()) {
    CHECK_THAT(rendered(format, frame), Has(expected.at(format.name)));
    CHECK(rendered(format, *read_back) == rendered(format, frame));
  }
  // A release that lacks the tab still shows its numbers and ids.
  const FramePtr foreign = Recording(std::move(file), {}).frame(0);
  CHECK(rendered(format_named("csv"), *foreign) == rendered(format_named("csv"), frame));

  const std::string screen = rig::screen_after({frame}, U"+ji");
  for (const char* part :
       {"[1 Queues]", "mail is slow.", "QUEUE / WORKER", "DELAY▼", "worker clerk 42", "GROWTH -3"})
    CHECK_THAT(screen, Has(part));
}

TEST_CASE("the headline holds steady, but gives way to a stall that lasts or overwhelms") {
  Headline headline;
  const auto told = [&](Value mail_ms, Value print_ms) {
    return headline.next(
        queues::frame(1, {{"mail", mail_ms * kMillisecond}, {"print", print_ms * kMillisecond}}), {});
  };
  CHECK(told(500, 0) == "mail is slow.");
  for (int second = 0; second < 5; ++second) CHECK(told(400, 600) == "mail is slow (1 other stall).");
  CHECK(told(400, 600) == "print is slow (1 other stall).");
  CHECK(told(900, 200) == "mail is slow (1 other stall).");
  CHECK(told(0, 200) == "print is slow.");
}

TEST_CASE("three incidents among ten quiet minutes are listed, and no passing stall is") {
  const auto writer = format_named("incidents").make({});
  std::string log;
  std::vector<Frame> frames;
  for (int64_t second = 1; second <= 600; ++second) {
    frames.push_back(queues::frame(
        second, {{"lasts", second > 100 && second <= 130 ? kSecond : 0},
                 {"recurs", second > 300 && second <= 340 && second % 10 == 0 ? kSecond / 2 : 0},
                 {"blip", second % 97 == 0 ? 5 * kSecond : 0},
                 {"unfinished", second > 590 ? kSecond : 0}}));
    log += writer->render(frames.back());
  }
  CHECK(log + writer->postscript() ==
        "1970-01-01T00:01:40Z began: lasts is slow.\n"
        "1970-01-01T00:02:10Z ended after 30.0s, with 30.0s lost: lasts is slow.\n"
        "1970-01-01T00:05:09Z began: recurs is slow.\n"
        "1970-01-01T00:05:40Z ended after 31.0s, with 2.0s lost: recurs is slow.\n"
        "1970-01-01T00:09:50Z began: unfinished is slow.\n"
        "1970-01-01T00:10:00Z last seen after 10.0s, with 10.0s lost: unfinished is slow.\n");
  CHECK_THAT(rig::screen_after(frames, U"!"),
             Has("30.0s  lasts is slow") && Has("recurs is slow") && !Has("blip"));
  CHECK_THAT(rig::screen_after(frames, U"!j\n"), Has("frame 310/600") && Has("recurs is slow."));
}

}  // namespace kerntop
