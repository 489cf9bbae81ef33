#include "collectors/waits/kernel_memory.hpp"

#include "base/bytes.hpp"

namespace kerntop {
namespace {

uint64_t low_bytes(uint64_t word, uint32_t size) {
  return size < sizeof word ? word & ((uint64_t{1} << (8 * size)) - 1) : word;
}

}  // namespace

KernelObject KernelObject::member(Id name) const {
  const auto* found = memory_->layout(name);
  return at(found != nullptr ? address_ + found->offset : 0);
}

KernelObject KernelObject::container(Id name) const {
  const auto* found = memory_->layout(name);
  return at(found != nullptr ? address_ - found->offset : 0);
}

KernelObject KernelObject::element(Id structure, uint64_t index) const {
  const auto* found = memory_->layout(structure);
  return at(found != nullptr ? address_ + index * found->size : 0);
}

KernelObject KernelObject::follow(Id name) const { return member(name).pointer(); }

KernelObject KernelObject::pointer(uint64_t index) const {
  if (address_ == 0) return *this;
  const std::string_view word = memory_->source().peek(address_ + index * sizeof address_, sizeof address_);
  const uint64_t target = word.empty() ? 0 : load<uint64_t>(word.data());
  return at(is_kernel_address(target) ? target : 0);
}

uint64_t KernelObject::number(Id name) const {
  const auto* found = memory_->layout(name);
  uint64_t value = 0;
  if (found != nullptr)
    member(name)
        .bytes(std::min<size_t>(found->size, sizeof value))
        .copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string KernelObject::bytes(size_t size) const {
  return address_ != 0 ? std::string(memory_->source().peek(address_, size)) : std::string();
}

std::string KernelObject::text() const {
  constexpr size_t kLongest = 255;
  constexpr size_t kSmallestPage = 4096;
  // The next page may be unmapped.
  std::string all = bytes(std::min(kLongest, kSmallestPage - address_ % kSmallestPage));
  if (all.find('\0') == std::string::npos) all += at(address_ + all.size()).bytes(kLongest - all.size());
  return all.substr(0, all.find('\0'));
}

std::vector<uint64_t> KernelMemory::numbers(std::vector<uint64_t> objects, Id name) {
  const auto* found = layout(name);
  if (found == nullptr || objects.empty()) return std::vector<uint64_t>(objects.size());
  for (uint64_t& object : objects) object += found->offset;
  source_.gather(objects);
  for (uint64_t& word : objects) word = low_bytes(word, found->size);
  return objects;
}

KernelMemory::Ring* KernelMemory::known_ring(uint64_t node) {
  Ring** known = rings_by_node_.find(node);
  return known != nullptr ? *known : nullptr;
}

KernelMemory::Ring* KernelMemory::ring(uint64_t node) {
  constexpr size_t kLongest = 65536;
  struct Links {
    uint64_t next;
    uint64_t previous;
  };
  if (Ring** known = rings_by_node_.find(node)) {
    torn_reads_ += *known == nullptr ? 1 : 0;
    return *known;
  }
  std::vector<uint64_t> nodes;
  bool closed = false;
  for (uint64_t next = node; !closed && nodes.size() < kLongest && is_kernel_address(next);) {
    const std::string_view bytes = source_.peek(next, sizeof(Links));
    if (bytes.empty()) break;
    const auto links = load<Links>(bytes.data());
    if (!nodes.empty() && links.previous != nodes.back()) break;
    closed = !nodes.empty() && next == node;
    if (!closed) nodes.push_back(std::exchange(next, links.next));
  }
  // What fails at the first step was never a list.
  if (!closed && nodes.size() < 2) return nullptr;
  torn_reads_ += closed ? 0 : 1;
  Ring* found = closed ? &rings_.emplace_back(Ring{nodes, {}}) : nullptr;
  for (const uint64_t each : nodes) rings_by_node_[each] = found;
  return found;
}

std::vector<KernelObject> KernelMemory::list(const KernelObject& head, Id link) {
  std::vector<KernelObject> found;
  if (const Ring* nodes = ring(head.address())) {
    for (const uint64_t node : nodes->nodes) {
      if (node != head.address()) found.push_back(at(node).container(link));
    }
  }
  return found;
}

KernelObject KernelMemory::root_of(const KernelObject& leaf, Id parent) {
  std::vector<uint64_t> path;
  uint64_t root = 0;
  for (KernelObject node = leaf; node; node = node.follow(parent)) {
    // A node that is met twice on one path still has 0.
    const auto [known, is_new] = roots_.insert(node.address());
    root = is_new ? node.address() : *known;
    if (!is_new) break;
    path.push_back(root);
  }
  for (const uint64_t node : path) roots_[node] = root;
  return at(root);
}

void KernelMemory::begin_tick() {
  roots_.clear();
  rings_by_node_.clear();
  rings_.clear();
}

bool KernelMemory::is_ordinary(uint64_t address, uint64_t task) const {
  constexpr uint64_t kImageOnX86 = 0xffffffff80000000;
  constexpr uint64_t kFixedMappingsOnX86 = 0xffffffffff000000;
  if (address >= kImageOnX86) return address < kFixedMappingsOnX86;
  return is_kernel_address(address) && std::max(address, task) - std::min(address, task) < memory_span_;
}

}  // namespace kerntop
