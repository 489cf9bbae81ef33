#include <fmt/core.h>

#include "cli/formats/writer.hpp"
#include "collectors/registry.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"
#include "tui/app.hpp"

namespace kerntop {
namespace {

Frame frame_with_names(const std::vector<std::string>& names) {
  SnapshotBuilder builder(faults_spec());
  int32_t pid = 0;
  for (const std::string& name : names) {
    ++pid;
    builder.add(facts::task(pid, pid, name), {named_label("/file")}, {1, kSecond, kUnknown});
  }
  return facts::frame_of({builder.finish(kSecond)});
}

bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

}  // namespace

TEST_CASE("a hostile name stays text in every format") {
  const Frame frame = frame_with_names({"=A1,\"<b>;\n\x1b\xff"});
  CHECK(has(make_text_writer({}, false)->render(frame), R"(=A1,"<b>;\x0a\x1b\xff 1)"));
  CHECK(has(make_json_writer({})->render(frame), R"("name":"=A1,\"<b>;\n\u001b\\xff","pid":1)"));
  CHECK(has(make_csv_writer({})->render(frame), R"(,/file,"'=A1,""<b>;\x0a\x1b\xff",1,1000000000,,1,,)"));
  CHECK(has(make_html_writer({})->render(frame), R"(=A1,&#34;&#60;b&#62;;\x0a)"));
  CHECK(has(make_prometheus_writer({})->render(frame), R"({comm="=A1,\"<b>;\\x0a\\x1b\\xff",cgroup="/"} 1)"));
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
    CHECK(has(text, line));
  }
  CHECK_FALSE(has(text, "max_wait"));
}

TEST_CASE("the man page has every tab, level, column and key, as the program describes it") {
  const std::string manual = read_file(MAN_PAGE).value();
  const auto escaped = [](const std::string& text) {
    std::string roff;
    for (const char letter : text)
      roff += letter == '-' ? "\\-" : (letter == '\\' ? "\\e" : std::string(1, letter));
    return roff;
  };
  const auto check = [&](const std::string& expected) {
    INFO("man/kerntop.8 lacks:\n" << expected);
    CHECK(has(manual, expected));
  };
  Capture everything;
  everything.lock_holds = everything.io_from_bpf = true;
  for (const TabEntry& tab : registry(everything)) {
    std::string columns = ".TS\nlb l lx.\n";
    for (const Measure& measure : tab.spec->measures)
      columns += fmt::format("{}\t{}\tT{{\n{}\nT}}\n", measure.title, measure.id, escaped(measure.help));
    check(".SS " + tab.spec->id + "\n");
    check(columns);
    for (const std::string& dimension : tab.spec->dimensions) check("\n.B " + dimension + "\n");
  }
  for (const App::Binding& binding : App::bindings())
    check(fmt::format("\n\\&{}\tT{{\n{}\nT}}\n", escaped(binding.names), escaped(binding.help)));
}

}  // namespace kerntop
