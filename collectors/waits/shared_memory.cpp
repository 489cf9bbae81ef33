#include "collectors/waits/shared_memory.hpp"

#include "base/bytes.hpp"

namespace kerntop {
namespace {

constexpr int kDeepestTree = 64;

// Until Linux 6.1.
KernelObject area_in_red_black_tree(const KernelObject& mm, uint64_t address) {
  KernelObject node = mm.follow("mm_struct.mm_rb");
  for (int depth = 0; node && depth < kDeepestTree; ++depth) {
    const KernelObject area = node.container("vm_area_struct.vm_rb");
    const bool is_before = address < area.number("vm_area_struct.vm_start");
    if (!is_before && address < area.number("vm_area_struct.vm_end")) return area;
    node = node.follow(is_before ? Id("rb_node.rb_left") : Id("rb_node.rb_right"));
  }
  return mm.memory().at(0);
}

// A pivot is the last address of its slot. The node's last slot has none, or one of 0.
KernelObject maple_slot(const KernelObject& node, Id pivots, Id slots, uint64_t address) {
  constexpr size_t kMostPivotBytes = 256;
  const Member* layout = node.memory().layout(pivots);
  const std::string bytes = node.member(pivots).bytes(layout != nullptr ? layout->size % kMostPivotBytes : 0);
  size_t index = 0;
  for (; (index + 1) * sizeof address <= bytes.size(); ++index) {
    const auto pivot = load<uint64_t>(&bytes[index * sizeof address]);
    if (pivot >= address || pivot == 0) break;
  }
  return node.member(slots).pointer(index);
}

// A pointer to a node has the node's type in its low byte.
KernelObject area_in_maple_tree(const KernelObject& mm, uint64_t address) {
  enum : uint64_t { kLowByte = 0xff, kTypeShift = 3, kTypeBits = 0xf, kLeaf = 1, kWithGaps = 3 };
  KernelObject entry = mm.member("mm_struct.mm_mt").follow("maple_tree.ma_root");
  for (int depth = 0; entry && depth < kDeepestTree; ++depth) {
    const uint64_t type = entry.address() >> kTypeShift & kTypeBits;
    const KernelObject node = mm.memory().at(entry.address() & ~kLowByte);
    entry = type == kWithGaps ? maple_slot(node, "maple_arange_64.pivot", "maple_arange_64.slot", address)
                              : maple_slot(node, "maple_range_64.pivot", "maple_range_64.slot", address);
    if (type == kLeaf) return entry;
  }
  return mm.memory().at(0);
}

}  // namespace

std::optional<KernelObject> shared_memory_at(const KernelObject& task, uint64_t address) {
  constexpr uint64_t kMayShare = 0x80;
  const KernelObject mm = task.follow("task_struct.mm");
  const KernelObject area = task.memory().has("mm_struct.mm_mt") ? area_in_maple_tree(mm, address)
                                                                 : area_in_red_black_tree(mm, address);
  if (area.follow("vm_area_struct.vm_mm") != mm || address < area.number("vm_area_struct.vm_start") ||
      address >= area.number("vm_area_struct.vm_end"))
    return std::nullopt;
  if ((area.number("vm_area_struct.vm_flags") & kMayShare) == 0) return task.memory().at(0);
  const KernelObject memory = area.follow("vm_area_struct.vm_file").follow("file.f_mapping");
  return memory ? std::optional(memory) : std::nullopt;
}

std::vector<KernelObject> mappers_of(const KernelObject& address_space) {
  constexpr size_t kMostNodes = 16384;
  std::vector<KernelObject> mappers;
  std::vector<KernelObject> pending{address_space.follow("address_space.i_mmap")};
  for (size_t count = 0; !pending.empty() && count < kMostNodes; ++count) {
    const KernelObject node = pending.back();
    pending.pop_back();
    if (!node) continue;
    mappers.push_back(node.container("vm_area_struct.shared").follow("vm_area_struct.vm_mm"));
    pending.push_back(node.follow("rb_node.rb_left"));
    pending.push_back(node.follow("rb_node.rb_right"));
  }
  return mappers;
}

}  // namespace kerntop
