#include "base/text.hpp"
#include "collectors/tabs/faults/tab.hpp"
#include "model/builder.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  const std::string raw(fuzz::bytes_of(data, size));
  const std::string text = printable(raw);
  const std::string ascii = printable(raw, Charset::ascii);
  fuzz::require(printable(text) == text && valid_utf8(text) == text &&
                valid_utf8(valid_utf8(raw)) == valid_utf8(raw));
  fuzz::require(
      std::none_of(text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }));
  fuzz::require(display_width(ascii) == ascii.size());
  const size_t width = size % 23;
  fuzz::require(display_width(pad_right(ellipsize(text, width, Charset::utf8), width)) == width);
  for (const std::string& line : wrap(text, width + 2)) fuzz::require(display_width(line) <= width + 2);

  SnapshotBuilder builder(faults_spec());
  const LabelPtr label = named_label(raw, {{"backing", std::string("file")}});
  builder.add(Task::all(label), {{"file", label}}, {{"faults", 1}});
  Frame frame;
  frame.host.name = raw;
  frame.tabs = {builder.finish(1)};
  fuzz::render(frame);
  fuzz::require(make_html_writer({})->render(frame).find("<script") == std::string::npos);
  fuzz::require(shorten_path(raw, size % 4).size() <= raw.size() + 3);
  return 0;
}
