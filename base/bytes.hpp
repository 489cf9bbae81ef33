#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>
#include <utility>

#include "base/failure.hpp"

namespace kerntop {

// Reads a value of the machine's byte order from any alignment.
template <typename T>
T load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// Appends little-endian and LEB128 numbers to a string.
class ByteWriter {
 public:
  explicit ByteWriter(std::string& out) : out_(out) {}

  // Keeps small numbers of either sign small.
  static uint64_t zigzag(int64_t value) {
    return value < 0 ? ~(static_cast<uint64_t>(value) << 1U) : static_cast<uint64_t>(value) << 1U;
  }

  void number(uint64_t value) {
    for (; value >= 0x80; value >>= 7U) out_.push_back(static_cast<char>(value | 0x80U));
    out_.push_back(static_cast<char>(value));
  }
  // The same as number(value_at(0)) and so on, but several times as fast.
  template <typename ValueAt>
  void numbers(size_t count, ValueAt value_at) {
    std::array<char, 512> block{};
    size_t used = 0;
    for (size_t index = 0; index < count; ++index) {
      const uint64_t value = value_at(index);
      if (value < 0x80) block[used++] = static_cast<char>(value);
      if (value >= 0x80 || used == block.size()) out_.append(block.data(), std::exchange(used, 0));
      if (value >= 0x80) number(value);
    }
    out_.append(block.data(), used);
  }
  void signed_number(int64_t value) { number(zigzag(value)); }
  void fixed(uint64_t value, size_t bytes) {
    for (size_t index = 0; index < bytes; ++index) out_.push_back(static_cast<char>(value >> (8 * index)));
  }
  void text(std::string_view value) {
    number(value.size());
    out_ += value;
  }

 private:
  std::string& out_;
};

// Reads untrusted bytes. Whatever would run past the end, or past a limit, throws Failure.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] size_t left() const { return rest_.size(); }

  std::string_view take(uint64_t count) {
    if (count > rest_.size()) fail("the data ends too early");
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }
  uint64_t number() {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const auto byte = static_cast<unsigned char>(take(1)[0]);
      value |= uint64_t{byte & 0x7fU} << shift;
      if (byte < 0x80) return value;
    }
    fail("a number is too long");
  }
  uint64_t at_most(uint64_t limit) {
    const uint64_t value = number();
    if (value > limit) fail("{} is beyond the limit of {}", value, limit);
    return value;
  }
  int64_t signed_number() {
    const uint64_t value = number();
    return static_cast<int64_t>((value & 1U) != 0 ? ~(value >> 1U) : value >> 1U);
  }
  uint64_t fixed(size_t bytes) {
    const std::string_view taken = take(bytes);
    uint64_t value = 0;
    for (size_t index = 0; index < bytes; ++index)
      value |= uint64_t{static_cast<unsigned char>(taken[index])} << (8 * index);
    return value;
  }
  template <typename T>
  T native() {
    return load<T>(take(sizeof(T)).data());
  }
  std::string_view text() { return take(number()); }
  std::string_view c_string() {
    const size_t length = rest_.find('\0');
    const std::string_view found = take(length);
    take(1);
    return found;
  }

 private:
  std::string_view rest_;
};

}  // namespace kerntop
