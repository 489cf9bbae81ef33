#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct btf;

namespace kerntop {

// Cuts the kernel's types down to those that one object needs. libbpf searches all of the types that it is
// given once for each name, which would take longer than all the rest of kerntop's start.
class BtfTrimmer {
 public:
  // Hears of each of the kernel's types, once.
  void note(const btf* kernel, uint32_t id);
  // The types that go by the names of those in `wanted`, with all that they hold by value, as raw BTF.
  [[nodiscard]] std::string trim(const btf* kernel, const btf* wanted) const;

 private:
  struct Root {
    uint32_t name_hash;  // a collision only keeps one type too many
    uint32_t id;
  };

  std::vector<Root> roots_;
};

}  // namespace kerntop
