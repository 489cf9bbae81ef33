#pragma once

#include <atomic>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace kerntop {

// A bounded lock-free queue for one producing thread and one consuming thread.
template <typename T>
class Queue {  // NOLINT(clang-analyzer-optin.performance.Padding): each index has a cache line of its own
 public:
  explicit Queue(size_t capacity) : slots_(capacity) {}

  // Producer only. Leaves `item` as it was when the queue is full.
  bool try_push(T& item) {
    const size_t tail = tail_.load(std::memory_order_relaxed);
    if (tail - head_.load(std::memory_order_acquire) == slots_.size()) return false;
    slots_[tail % slots_.size()] = std::move(item);
    tail_.store(tail + 1, std::memory_order_release);
    return true;
  }

  // Consumer only. The oldest item, or null.
  T* front() {
    const size_t head = head_.load(std::memory_order_relaxed);
    return head == tail_.load(std::memory_order_acquire) ? nullptr : &slots_[head % slots_.size()];
  }

  // Consumer only.
  std::optional<T> pop() {
    T* oldest = front();
    if (oldest == nullptr) return std::nullopt;
    std::optional<T> item = std::exchange(*oldest, T());
    head_.store(head_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    return item;
  }

 private:
  std::vector<T> slots_;
  alignas(64) std::atomic<size_t> head_{0};
  alignas(64) std::atomic<size_t> tail_{0};
};

}  // namespace kerntop
