#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

Frame frame_with_names(const std::vector<std::string>& names) {
  SnapshotBuilder builder(faults_spec());
  int32_t pid = 0;
  for (const std::string& name : names) {
    ++pid;
    facts::add(builder, facts::task(pid, pid, name), {named_label("/file")}, {1, kSecond, kUnknown});
  }
  return facts::frame_of({builder.finish(kSecond)});
}

}  // namespace

TEST_CASE("a hostile name stays text in every format") {
  const Frame frame = frame_with_names({"=A1,\"<b>;\n\x1b\xff"});
  CHECK_THAT(make_text_writer({})->render(frame), Has(R"(=A1,"<b>;\x0a\x1b\xff 1)"));
  CHECK_THAT(make_json_writer({})->render(frame), Has(R"("name":"=A1,\"<b>;\n\u001b\\xff","pid":1)"));
  CHECK_THAT(make_csv_writer({})->render(frame),
             Has(R"(,/file,"'=A1,""<b>;\x0a\x1b\xff",1,1000000000,,1,,)"));
  CHECK_THAT(make_html_writer({})->render(frame), Has(R"(=A1,&#34;&#60;b&#62;;\x0a)"));
  CHECK_THAT(make_prometheus_writer({})->render(frame),
             Has(R"({comm="=A1,\"<b>;\\x0a\\x1b\\xff",cgroup="/"} 1)"));
  CHECK(make_folded_writer({})->render(frame) == R"(/file;=A1,"<b>\x3b\x0a\x1b\xff 1)" + std::string("\n"));
}

TEST_CASE("metrics never fall, and their series are bounded") {
  Preferences two_series;
  two_series.rows = 2;
  const auto writer = make_prometheus_writer(two_series);
  writer->render(frame_with_names({"a", "b", "c"}));
  const std::string text = writer->render(frame_with_names({"b", "d", "e"}));
  for (const char* line : {R"(kerntop_faults_faults_total{comm="a",cgroup="/"} 1)",
                           R"(kerntop_faults_wait_seconds_total{comm="b",cgroup="/"} 2.000000000)",
                           R"(kerntop_faults_faults_total{comm="[other]",cgroup="[other]"} 3)"}) {
    CHECK_THAT(text, Has(line));
  }
  CHECK_THAT(text, !Has("max_wait"));
}

}  // namespace kerntop
