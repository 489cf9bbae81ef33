#include "collectors/userspace/runtimes/cpython/frames.hpp"

#include "collectors/userspace/runtimes/program_text.hpp"

namespace kerntop::cpython {
namespace {

constexpr size_t kLongestName = 200;
constexpr uint64_t kType = 8;
constexpr uint64_t kLength = 16;

// Pairs of bytes: how far the code and the line advance. In `pairs` the line changes after that code, and in
// `ranges` before it, where -128 stands for code without a line.
int64_t line_in_pairs(std::string_view table, int64_t instruction_byte, bool changes_first) {
  int64_t line = 0;
  int64_t end = 0;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    end += static_cast<unsigned char>(table[at]);
    const int change =
        load<int8_t>(&table[at + 1]);  // NOLINT(bugprone-signed-char-misuse): it is a signed number
    if (!changes_first && end > instruction_byte) break;
    line += changes_first && change == INT8_MIN ? 0 : change;
    if (end > instruction_byte) break;
  }
  return line;
}

// Each entry begins with a byte that has its top bit set, then four bits of form, and three of length.
int64_t line_in_locations(std::string_view table, int64_t instruction_byte) {
  enum : unsigned { kSameLine = 10, kNoColumns = 13, kLong = 14 };
  int64_t line = 0;
  int64_t end = 0;
  for (size_t at = 0; at < table.size() && end <= instruction_byte; ++at) {
    const auto lead = static_cast<unsigned char>(table[at]);
    if (lead < 0x80) continue;
    const unsigned form = lead >> 3U & 15U;
    end += 2 * ((lead & 7U) + 1);
    if (form >= kSameLine && form < kNoColumns) line += form - kSameLine;
    if (form != kNoColumns && form != kLong) continue;
    // Six bits a byte, the seventh saying that more follow; the lowest of all is the sign.
    uint64_t number = 0;
    for (unsigned shift = 0; at + 1 < table.size() && shift < 36; shift += 6) {
      const auto byte = static_cast<unsigned char>(table[++at]);
      number |= uint64_t{byte & 63U} << shift;
      if ((byte & 64U) == 0) break;
    }
    line += static_cast<int64_t>(number >> 1U) * ((number & 1U) != 0 ? -1 : 1);
  }
  return line;
}

}  // namespace

int64_t line_offset(LineTable format, std::string_view table, int64_t instruction_byte) {
  return format == LineTable::locations ? line_in_locations(table, instruction_byte)
                                        : line_in_pairs(table, instruction_byte, format == LineTable::ranges);
}

std::string Frame::text() const { return fmt::format("{} ({}:{})", function, file, line); }

std::string Objects::type_of(uint64_t object) {
  constexpr uint64_t kTypeName = 24;
  return memory_.c_string(memory_.get(memory_.get(object + kType) + kTypeName), 32);
}

std::string Objects::text(uint64_t string) {
  constexpr uint64_t kState = 32;
  enum : unsigned { kWidthShift = 2, kCompact = 32, kAscii = 64 };
  const auto state = memory_.get<uint8_t>(string + kState);
  const size_t width = state >> kWidthShift & 7U;
  if (type_of(string) != "str" || (state & kCompact) == 0 || (width != 1 && width != 2 && width != 4))
    fail("that is no string");
  const size_t length = std::min<uint64_t>(memory_.get(string + kLength), kLongestName);
  return utf8_of(memory_.read_all(string + ((state & kAscii) != 0 ? layout_.ascii_text : layout_.other_text),
                                  length * width),
                 width);
}

std::optional<Frame> Objects::frame_at(uint64_t address) {
  constexpr uint64_t kBytesData = 32;
  constexpr uint64_t kLongestTable = 64 << 10U;
  constexpr uint32_t kMostValues = 64;
  // 3.14 keeps a flag in the lowest bits of a reference.
  const uint64_t code = memory_.get(address + layout_.frame.code) & ~uint64_t{3};
  if (code == 0 || type_of(code) != "code") return std::nullopt;
  Frame frame{text(memory_.get(code + layout_.code.name)), text(memory_.get(code + layout_.code.file))};
  if (frame.file == "<shim>") return std::nullopt;

  const bool is_inline = layout_.code.instructions != 0;
  const uint64_t instruction = address + layout_.frame.instruction;
  const int64_t byte =
      is_inline
          ? static_cast<int64_t>(memory_.get(instruction) - code - layout_.code.instructions)
          : int64_t{memory_.get<int32_t>(instruction)} * (layout_.line_table == LineTable::ranges ? 2 : 1);
  const uint64_t table = memory_.get(code + layout_.code.lines);
  frame.line =
      memory_.get<int32_t>(code + layout_.code.first_line) +
      line_offset(layout_.line_table,
                  memory_.read(table + kBytesData, std::min(memory_.get(table + kLength), kLongestTable)),
                  byte);
  const uint64_t values = address + layout_.frame.values;
  frame.values = is_inline ? values + sizeof(uint64_t) * memory_.get<uint32_t>(code + layout_.code.locals)
                           : memory_.get(values);
  frame.value_count = std::min(memory_.get<uint32_t>(code + layout_.code.stack_size), kMostValues);
  return frame;
}

std::vector<Frame> Objects::frames_of(uint64_t thread_state, size_t most) {
  std::vector<Frame> frames;
  unless_torn([&] {
    uint64_t address = memory_.get(thread_state + layout_.thread.frame);
    if (layout_.thread.frame_in_cframe >= 0)
      address = memory_.get(address + static_cast<uint64_t>(layout_.thread.frame_in_cframe));
    for (size_t step = 0; address != 0 && frames.size() < most && step < 4 * most; ++step) {
      if (std::optional<Frame> frame = frame_at(address)) frames.push_back(std::move(*frame));
      address = memory_.get(address + layout_.frame.previous);
    }
    return true;
  });
  return frames;
}

}  // namespace kerntop::cpython
