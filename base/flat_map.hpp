#pragma once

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

// An open-addressed map from 64-bit keys, for paths that run once per event or per row.
// Any insertion or erasure invalidates pointers to its values.
template <typename T>
class FlatMap {
 public:
  [[nodiscard]] size_t size() const { return size_; }

  T* find(uint64_t key) {
    if (size_ == 0) return nullptr;
    Slot& slot = slots_[position(key)];
    return slot.used ? &slot.value : nullptr;
  }

  // Starts fetching the memory that a look-up of `key` will need.
  void prefetch(uint64_t key) const {
    if (size_ == 0) return;
    const Slot* slot = &slots_[home(key)];
    __builtin_prefetch(&slot->key);
    __builtin_prefetch(&slot->used);
  }

  // Returns the value under `key`, and whether it has just been created.
  std::pair<T*, bool> insert(uint64_t key) {
    if (size_ * 4 >= slots_.size() * 3) rehash(slots_.empty() ? 16 : slots_.size() * 2);
    Slot& slot = slots_[position(key)];
    if (slot.used) return {&slot.value, false};
    slot.key = key;
    slot.used = true;
    ++size_;
    return {&slot.value, true};
  }

  T& operator[](uint64_t key) { return *insert(key).first; }

  void reserve(size_t count) {
    size_t capacity = 16;
    while (capacity * 3 <= count * 4) capacity *= 2;
    if (capacity > slots_.size()) rehash(capacity);
  }

  void erase(uint64_t key) {
    if (size_ == 0) return;
    size_t hole = position(key);
    if (!slots_[hole].used) return;
    const size_t mask = slots_.size() - 1;
    // Later members of the run move up, so that no search stops early at the hole.
    for (size_t next = (hole + 1) & mask; slots_[next].used; next = (next + 1) & mask) {
      if (((next - home(slots_[next].key)) & mask) < ((next - hole) & mask)) continue;
      slots_[hole] = std::move(slots_[next]);
      hole = next;
    }
    slots_[hole] = Slot();
    --size_;
  }

  template <typename Visit>
  void for_each(Visit visit) {
    for (Slot& slot : slots_) {
      if (slot.used) visit(slot.key, slot.value);
    }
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
  struct Slot {
    uint64_t key = 0;
    T value{};
    bool used = false;
  };

  [[nodiscard]] size_t home(uint64_t key) const {
    return (((key ^ (key >> 32U)) * 0x9e3779b97f4a7c15U) >> 32U) & (slots_.size() - 1);
  }

  [[nodiscard]] size_t position(uint64_t key) const {
    size_t index = home(key);
    while (slots_[index].used && slots_[index].key != key) index = (index + 1) & (slots_.size() - 1);
    return index;
  }

  void rehash(size_t capacity) {
    std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(capacity));
    for (Slot& slot : old) {
      if (slot.used) slots_[position(slot.key)] = std::move(slot);
    }
  }

  std::vector<Slot> slots_;
  size_t size_ = 0;
};

}  // namespace kerntop
