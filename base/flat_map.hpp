#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

namespace kerntop {

// Folds a value into a hash. Keys made this way are stored in recordings, but never recomputed from them.
constexpr uint64_t mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ (hash >> 31U)) * 0xbf58476d1ce4e5b9U + value + 1;
  hash = (hash ^ (hash >> 29U)) * 0x94d049bb133111ebU;
  return hash ^ (hash >> 32U);
}

constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = text.size();
  for (const char byte : text) hash = mix(hash, static_cast<unsigned char>(byte));
  return hash;
}

// A map from 64-bit keys, for paths that run once per event or per row. Its values lie side by side, in the
// order of their insertion until one is erased, so the empty slots of its open-addressed index are small.
// Any insertion or erasure invalidates pointers to its values.
template <typename T>
class FlatMap {
 public:
  [[nodiscard]] size_t size() const { return entries_.size(); }

  const T* find(uint64_t key) const { return const_cast<FlatMap*>(this)->find(key); }
  T* find(uint64_t key) {
    if (entries_.empty()) return nullptr;
    const Slot slot = slots_[position(key)];
    return slot.used() ? &entries_[slot.entry].value : nullptr;
  }

  // Starts fetching the memory that a look-up of `key` will need first.
  void prefetch(uint64_t key) const {
    if (!entries_.empty()) __builtin_prefetch(&slots_[home(hash_of(key))]);
  }

  // Returns the value under `key`, and whether it has just been created.
  std::pair<T*, bool> insert(uint64_t key) {
    if (size() * 4 >= slots_.size() * 3) reindex(slots_.empty() ? 16 : slots_.size() * 2);
    Slot& slot = slots_[position(key)];
    if (slot.used()) return {&entries_[slot.entry].value, false};
    entries_.emplace_back().key = key;
    slot = {hash_of(key), static_cast<uint32_t>(size() - 1)};
    return {&entries_.back().value, true};
  }

  T& operator[](uint64_t key) { return *insert(key).first; }

  void reserve(size_t count) {
    entries_.reserve(count);
    if (count * 4 > slots_.size() * 3) reindex(std::bit_ceil(count * 4 / 3 + 16));
  }

  void erase(uint64_t key) {
    if (entries_.empty()) return;
    const size_t hole = position(key);
    if (!slots_[hole].used()) return;
    if (const uint32_t entry = slots_[hole].entry; entry != size() - 1) {
      slots_[position(entries_.back().key)].entry = entry;
      entries_[entry] = std::move(entries_.back());
    }
    entries_.pop_back();
    close_up(hole);
  }

  template <typename Visit>
  void for_each(Visit visit) {
    for (Entry& entry : entries_) visit(entry.key, entry.value);
  }

  template <typename Doomed>
  void erase_if(Doomed doomed) {
    std::vector<uint64_t> keys;
    for_each([&](uint64_t key, T& value) {
      if (doomed(value)) keys.push_back(key);
    });
    for (const uint64_t key : keys) erase(key);
  }

  void clear() { *this = FlatMap(); }

 private:
  struct Entry {
    uint64_t key = 0;
    T value{};
  };

  struct Slot {
    uint32_t hash = 0;
    uint32_t entry = UINT32_MAX;
    [[nodiscard]] bool used() const { return entry != UINT32_MAX; }
  };

  static uint32_t hash_of(uint64_t key) {
    return static_cast<uint32_t>(((key ^ (key >> 32U)) * 0x9e3779b97f4a7c15U) >> 32U);
  }
  [[nodiscard]] size_t home(size_t hash) const { return hash & (slots_.size() - 1); }

  // The key's slot, or the empty one that it would take.
  [[nodiscard]] size_t position(uint64_t key) const {
    const uint32_t hash = hash_of(key);
    for (size_t index = home(hash);; index = home(index + 1)) {
      const Slot slot = slots_[index];
      if (!slot.used() || (slot.hash == hash && entries_[slot.entry].key == key)) return index;
    }
  }

  // Later members of the run move up, so that no search stops early at the hole.
  void close_up(size_t hole) {
    for (size_t next = home(hole + 1); slots_[next].used(); next = home(next + 1)) {
      if (home(next - slots_[next].hash) < home(next - hole)) continue;
      slots_[std::exchange(hole, next)] = slots_[next];
    }
    slots_[hole] = Slot();
  }

  void reindex(size_t capacity) {
    for (const Slot slot : std::exchange(slots_, std::vector<Slot>(capacity))) {
      if (!slot.used()) continue;
      size_t index = home(slot.hash);
      while (slots_[index].used()) index = home(index + 1);
      slots_[index] = slot;
    }
  }

  std::vector<Entry> entries_;
  std::vector<Slot> slots_;
};

}  // namespace kerntop
