#pragma once

#include <deque>

#include "collectors/waits/wait_source.hpp"
#include "model/builder.hpp"

namespace kerntop {

class KernelMemory;

// Something in the kernel's memory. A member that this kernel lacks, a failed read and a null pointer all
// lead to null or 0, so a path of several steps needs one check at its end.
class KernelObject {
 public:
  KernelObject(KernelMemory& memory, uint64_t address) : memory_(&memory), address_(address) {}

  explicit operator bool() const { return address_ != 0; }
  bool operator==(const KernelObject& other) const { return address_ == other.address_; }
  [[nodiscard]] uint64_t address() const { return address_; }
  [[nodiscard]] KernelMemory& memory() const { return *memory_; }

  [[nodiscard]] KernelObject member(Id name) const;
  // The structure in which this is that member.
  [[nodiscard]] KernelObject container(Id name) const;
  // Of an array that begins here.
  [[nodiscard]] KernelObject element(Id structure, uint64_t index) const;
  // What a member points to.
  [[nodiscard]] KernelObject follow(Id name) const;
  // The same for the pointer that is `index` words from here.
  [[nodiscard]] KernelObject pointer(uint64_t index = 0) const;
  [[nodiscard]] uint64_t number(Id name) const;
  [[nodiscard]] std::string bytes(size_t size) const;
  // A C string, cut at 255 bytes.
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] KernelObject at(uint64_t address) const { return {*memory_, address_ != 0 ? address : 0}; }

  KernelMemory* memory_;
  uint64_t address_;
};

// Reads the kernel's structures, which may change or be freed at any moment. Whatever is concluded from them
// holds only if the thread that waits on them is afterwards found not to have woken.
class KernelMemory {
 public:
  // A circular list whose links all agreed.
  struct Ring {
    std::vector<uint64_t> nodes;
    std::optional<std::vector<uint64_t>> non_waiters;  // the nodes that are on no waiter's stack
  };

  explicit KernelMemory(WaitSource& source)
      : source_(source), members_(source.members()), memory_span_(source.memory_span()) {}

  KernelObject at(uint64_t address) { return {*this, address}; }
  WaitSource& source() { return source_; }
  // Null if this kernel has no such member.
  const Member* layout(Id name) { return members_.find(name.hash); }
  bool has(Id name) { return layout(name) != nullptr; }
  // One member of each of many objects.
  std::vector<uint64_t> numbers(std::vector<uint64_t> objects, Id name);

  // The list that `node` is on, or null. It is read once a tick, however many threads wait on it.
  Ring* ring(uint64_t node);
  // The same, but only among the lists that have been read.
  Ring* known_ring(uint64_t node);
  // The structures on the list that begins at `head`, which are linked through `link`.
  std::vector<KernelObject> list(const KernelObject& head, Id link);
  // The end of a chain of pointers, or null. Each link is read once a tick.
  KernelObject root_of(const KernelObject& leaf, Id parent);
  // How often a list changed while it was read.
  [[nodiscard]] uint64_t torn_reads() const { return torn_reads_; }
  void begin_tick();

  // Whether a guess may be read: it lies in the kernel's image or near `task`, in the mapping of all RAM. A
  // stray word could also point to a device's registers, which even a read disturbs.
  [[nodiscard]] bool is_ordinary(uint64_t address, uint64_t task) const;

 private:
  WaitSource& source_;
  const FlatMap<Member>& members_;
  std::deque<Ring> rings_;
  FlatMap<Ring*> rings_by_node_;
  FlatMap<uint64_t> roots_;
  uint64_t torn_reads_ = 0;
  uint64_t memory_span_;
};

constexpr bool is_kernel_address(uint64_t address) {
  return address >> 56U == 0xff && address < ~uint64_t{0xfff};
}

}  // namespace kerntop
