#pragma once

#include <array>
#include <cstdint>

namespace kerntop::cpython {

enum class LineTable : uint8_t { pairs, ranges, locations };

// Where one minor version keeps things, on a 64-bit machine. 0 stands for a member that it lacks, unless it
// is first.
struct Layout {
  int minor;
  // From 3.13 on, these two are places in the table of offsets at the start of _PyRuntime.
  uint32_t interpreters, threads;
  struct {
    uint32_t pthread, tid, frame;
    int32_t frame_in_cframe;  // -1 where `frame` is the frame itself
  } thread;
  struct {
    uint32_t previous, code, instruction;
    uint32_t values;  // a pointer to its stack of values, or from 3.11 on, where its locals begin
  } frame;
  struct {
    uint32_t name, file, first_line, lines, stack_size, locals, instructions;
  } code;
  LineTable line_table;
  uint32_t ascii_text, other_text;  // where a string's characters begin
};

// clang-format off
inline constexpr std::array kLayouts{
    Layout{8, 32, 8, {176, 0, 24, -1}, {24, 32, 104, 64}, {112, 104, 40, 120, 32, 0, 0}, LineTable::pairs, 48, 72},
    Layout{9, 32, 8, {176, 0, 24, -1}, {24, 32, 104, 64}, {112, 104, 40, 120, 32, 0, 0}, LineTable::pairs, 48, 72},
    Layout{10, 32, 8, {176, 0, 24, -1}, {24, 32, 96, 64}, {112, 104, 40, 120, 32, 0, 0}, LineTable::ranges, 48, 72},
    Layout{11, 40, 16, {152, 160, 56, 8}, {48, 32, 56, 72}, {128, 112, 72, 136, 68, 76, 184}, LineTable::locations, 48, 72},
    Layout{12, 40, 72, {136, 144, 56, 0}, {8, 0, 56, 72}, {128, 112, 68, 136, 64, 72, 192}, LineTable::locations, 40, 56},
    Layout{13, 40, 72, {152, 160, 72, -1}, {8, 0, 56, 72}, {128, 112, 68, 136, 64, 72, 200}, LineTable::locations, 40, 56},
    Layout{14, 40, 72, {152, 160, 72, -1}, {8, 0, 56, 80}, {128, 112, 68, 136, 64, 72, 208}, LineTable::locations, 40, 56},
};
// clang-format on

// From this version on, the runtime describes itself, and locks park their waiters.
constexpr int kSelfDescribing = 13;

}  // namespace kerntop::cpython
