#include "collectors/userspace/runtimes/hotspot/frames.hpp"

namespace kerntop::hotspot {
namespace {

constexpr uint64_t kWord = sizeof(uint64_t);

struct Place {
  uint64_t sp;
  uint64_t pc;
  uint64_t fp;
};

// The piece of the code cache that holds that address. A map has a byte for each segment, which says how far
// to go back toward the start of its piece.
uint64_t blob_at(Memory& memory, const Layout& layout, uint64_t pc) {
  constexpr uint32_t kMostHeaps = 8;
  constexpr uint8_t kFreeSegment = 0xff;
  const uint64_t heaps = memory.get(layout.code_heaps);
  for (uint32_t index = 0; index < std::min(memory.get<uint32_t>(heaps), kMostHeaps); ++index) {
    const uint64_t heap = memory.get(memory.get(heaps + kWord) + index * kWord);
    const uint64_t low = memory.get(heap + layout.heap_memory + layout.space_low);
    if (pc < low || pc >= memory.get(heap + layout.heap_memory + layout.space_high)) continue;
    const uint32_t shift = memory.get<uint32_t>(heap + layout.heap_segment_shift) % 64;
    const uint64_t map = memory.get(heap + layout.heap_segment_map + layout.space_low);
    uint64_t segment = (pc - low) >> shift;
    for (uint8_t back = 0; (back = memory.get<uint8_t>(map + segment)) != 0; segment -= back) {
      if (back == kFreeSegment || back > segment) fail("that code has been freed");
    }
    return low + (segment << shift) + layout.block_bytes;
  }
  fail("that is no Java code");
}

std::string method_name(Memory& memory, const Layout& layout, Heap& heap, uint64_t method) {
  const uint64_t constant = memory.get(method + layout.method_constant);
  const uint64_t pool = memory.get(constant + layout.method_constants);
  return heap.class_name(memory.get(pool + layout.constants_holder)) + "." +
         heap.constant(pool, memory.get<uint16_t>(constant + layout.method_name));
}

}  // namespace

std::vector<std::string> frames_of(Memory& memory, const Layout& layout, Heap& heap, uint64_t thread) {
  constexpr size_t kMostSteps = 32;
  std::vector<std::string> frames;
  // The walk ends where it leaves Java's code.
  unless_torn([&] {
    auto at = memory.get<Place>(thread + layout.anchor);
    if (at.pc == 0) at.pc = memory.get(at.sp - kWord);
    for (size_t step = 0; step < kMostSteps; ++step) {
      const uint64_t blob = blob_at(memory, layout, at.pc);
      const std::string kind = memory.c_string(memory.get(blob + layout.blob_name), 32);
      if (kind == "Interpreter") {
        frames.push_back(method_name(memory, layout, heap, memory.get(at.fp - 3 * kWord)));
        at = {memory.get(at.fp - kWord), memory.get(at.fp + kWord), memory.get(at.fp)};
        continue;
      }
      const auto words = memory.get<int32_t>(blob + layout.blob_frame_words);
      if (words <= 0) break;
      if (kind.ends_with("nmethod"))
        frames.push_back(method_name(memory, layout, heap, memory.get(blob + layout.blob_method)));
      const uint64_t caller = at.sp + static_cast<uint64_t>(words) * kWord;
      at = {caller, memory.get(caller - kWord), memory.get(caller - 2 * kWord)};
    }
    return true;
  });
  return frames;
}

}  // namespace kerntop::hotspot
