#pragma once

#include <array>
#include <functional>

#include "base/bytes.hpp"
#include "base/handles.hpp"

struct bpf_map;

namespace kerntop {

using EntryVisitor = std::function<void(const char* key, const char* value)>;

// Hands over each entry of a BPF hash map.
void read_map(int map_fd, size_t key_bytes, size_t value_bytes, const EntryVisitor& visit);
// Empties a BPF hash map, handing over each entry.
void drain_map(int map_fd, size_t key_bytes, size_t value_bytes, const EntryVisitor& visit);

// The two tables that a BPF object's programs fill in turn. Swapping waits for programs that are still
// using the old one, so that no count falls between reading and clearing.
class AlternatingTableBase {
 public:
  AlternatingTableBase(const AlternatingTableBase&) = delete;
  AlternatingTableBase& operator=(const AlternatingTableBase&) = delete;

 protected:
  AlternatingTableBase(const bpf_map* slot, size_t entries, std::vector<std::string> reserved_keys,
                       size_t value_bytes);
  ~AlternatingTableBase();
  void swap_and_drain(const EntryVisitor& visit);

 private:
  void activate();

  int slot_fd_;
  std::vector<std::string> reserved_keys_;
  size_t value_bytes_;
  std::array<Fd, 2> tables_;
  size_t active_ = 0;
};

template <typename Key, typename Entry>
class AlternatingTable : AlternatingTableBase {
 public:
  // The reserved keys are always present, to take what finds no room.
  AlternatingTable(const bpf_map* slot, size_t entries, const std::vector<Key>& reserved = {Key{}})
      : AlternatingTableBase(slot, entries, as_bytes(reserved), sizeof(Entry)) {}

  // Visits what was added since the last call, and the reserved keys.
  template <typename Visit>
  void take(Visit visit) {
    swap_and_drain([&](const char* key, const char* value) { visit(load<Key>(key), load<Entry>(value)); });
  }

 private:
  static std::vector<std::string> as_bytes(const std::vector<Key>& keys) {
    std::vector<std::string> bytes;
    bytes.reserve(keys.size());
    for (const Key& key : keys) bytes.emplace_back(reinterpret_cast<const char*>(&key), sizeof key);
    return bytes;
  }
};

}  // namespace kerntop
