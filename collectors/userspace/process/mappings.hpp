#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace kerntop {

struct Mapping {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t device = 0;  // of the file system, as makedev() gives it
  uint64_t inode = 0;
  bool writable = false;
  bool executable = false;
  bool shared = false;
  std::string path;  // without " (deleted)"; such as "[vdso]", or empty, where there is no file

  // Shared memory has one too, whose inode may be 0.
  [[nodiscard]] bool has_file() const { return device != 0; }
  // The last part of the path, or "[anon]".
  [[nodiscard]] std::string name() const;
};

// A process's address space, in rising order.
class Mappings {
 public:
  // Reads the format of /proc/PID/maps.
  explicit Mappings(std::string_view maps);

  [[nodiscard]] const Mapping* find(uint64_t address) const;
  [[nodiscard]] const Mapping* find_code(uint64_t address) const;
  // The nearest code, unless it is being generated, that begins at or below the address: an object's
  // variables follow its code.
  [[nodiscard]] const Mapping* code_below(uint64_t address) const;
  [[nodiscard]] const std::vector<Mapping>& all() const { return all_; }
  // In the format that it was read from.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool empty() const { return all_.empty(); }

 private:
  [[nodiscard]] std::vector<Mapping>::const_iterator first_above(uint64_t address) const;

  std::vector<Mapping> all_;
};

// Takes a number in hexadecimal, with or without 0x, and the one character after it off the front of `text`.
uint64_t take_hex(std::string_view& text);

}  // namespace kerntop
