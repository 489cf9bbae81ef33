#include "collectors/loading/alternating_table.hpp"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

namespace kerntop {
namespace {

constexpr uint32_t kSlot = 0;

void visit_batches(decltype(&bpf_map_lookup_batch) fetch, int map_fd, size_t key_bytes, size_t value_bytes,
                   const EntryVisitor& visit) {
  constexpr uint32_t kBatch = 256;
  std::vector<char> keys(kBatch * key_bytes);
  std::vector<char> values(kBatch * value_bytes);
  uint64_t position = 0;
  for (void* from = nullptr;; from = &position) {
    uint32_t count = kBatch;
    const int result = fetch(map_fd, from, &position, keys.data(), values.data(), &count, nullptr);
    if (result != 0 && result != -ENOENT) fail("cannot read a BPF table: {}", error_text(-result));
    for (size_t index = 0; index < count; ++index)
      visit(&keys[index * key_bytes], &values[index * value_bytes]);
    if (result != 0) return;
  }
}

}  // namespace

void read_map(int map_fd, size_t key_bytes, size_t value_bytes, const EntryVisitor& visit) {
  visit_batches(bpf_map_lookup_batch, map_fd, key_bytes, value_bytes, visit);
}

void drain_map(int map_fd, size_t key_bytes, size_t value_bytes, const EntryVisitor& visit) {
  visit_batches(bpf_map_lookup_and_delete_batch, map_fd, key_bytes, value_bytes, visit);
}

AlternatingTableBase::AlternatingTableBase(const bpf_map* slot, size_t entries,
                                           std::vector<std::string> reserved_keys, size_t value_bytes)
    : slot_fd_(bpf_map__fd(slot)), reserved_keys_(std::move(reserved_keys)), value_bytes_(value_bytes) {
  for (Fd& table : tables_) {
    table = Fd(bpf_map_create(
        BPF_MAP_TYPE_HASH, "kerntop_table", static_cast<uint32_t>(reserved_keys_[0].size()),
        static_cast<uint32_t>(value_bytes), static_cast<uint32_t>(entries + reserved_keys_.size()), nullptr));
    if (!table)
      fail("cannot make a BPF table of {} entries: {} (try a smaller --table-size)", entries,
           error_text(errno));
  }
  activate();
}

AlternatingTableBase::~AlternatingTableBase() { bpf_map_delete_elem(slot_fd_, &kSlot); }

void AlternatingTableBase::activate() {
  const int table = tables_.at(active_).get();
  const std::vector<char> zeros(value_bytes_);
  for (const std::string& key : reserved_keys_)
    bpf_map_update_elem(table, key.data(), zeros.data(), BPF_NOEXIST);
  // The kernel returns from this only after a grace period.
  if (bpf_map_update_elem(slot_fd_, &kSlot, &table, BPF_ANY) != 0)
    fail("cannot swap BPF tables: {}", error_text(errno));
}

void AlternatingTableBase::swap_and_drain(const EntryVisitor& visit) {
  const size_t filled = std::exchange(active_, 1 - active_);
  activate();
  drain_map(tables_.at(filled).get(), reserved_keys_[0].size(), value_bytes_, visit);
}

}  // namespace kerntop
