#include <sys/mman.h>
#include <unistd.h>

#include <map>

#include "findings/incidents.hpp"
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
       "\n[queues] how long jobs wait\n  DELAY GROWTH SHARE  QUEUE / WORKER\n   1.0s     -3  "
       "100%  mail\n"},
      {"json",
       R"({"kind":"worker","name":"clerk","pid":42,"exited":false,"delay_ns":1000000000,"growth":-3,)"},
      {"csv",
       "queue,worker,delay_ns,growth,worker_pid\r\n1970-01-01T00:00:05.000Z,1000000000,mail,clerk,1000000000,"
       "-3,42\r\n"},
      {"folded", "mail;clerk 1000000000\n"},
      {"html", "mail</td><td>1.0s</td><td>-3</td>"},
      {"prometheus", "gauge\nkerntop_queues_growth{queue=\"mail\",worker=\"clerk\"} -9\n"},
      {"incidents", ""}};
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
  for (const char* part : {"[1 Queues]", "QUEUE / WORKER", "DELAY▼", "worker clerk 42", "GROWTH -3"})
    CHECK_THAT(screen, Has(part));
}

}  // namespace kerntop
