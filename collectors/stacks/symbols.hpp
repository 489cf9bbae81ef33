#pragma once

#include <cstdint>
#include <istream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kerntop {

// The kernel's symbols. It answers only where an address lies between two symbols of one image.
class Symbols {
 public:
  // Reads the format of /proc/kallsyms.
  explicit Symbols(std::istream& kallsyms);

  // True if the kernel withholds addresses.
  [[nodiscard]] bool hidden() const { return symbols_.empty(); }
  [[nodiscard]] std::optional<std::string_view> function(uint64_t address) const;
  // Such as "tasklist_lock" or "init_fs+0x4".
  [[nodiscard]] std::optional<std::string> variable(uint64_t address) const;
  [[nodiscard]] bool in_core_text(uint64_t address) const { return core_text_.holds(address); }
  // Whether the kernel marks this code as part of scheduling or locking.
  [[nodiscard]] bool in_waiting_code(uint64_t address) const {
    return sched_text_.holds(address) || lock_text_.holds(address);
  }

 private:
  struct Symbol {
    uint64_t address;
    uint32_t name;  // offset in names_
    uint16_t image;
    bool is_code;
  };

  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;
    [[nodiscard]] bool holds(uint64_t address) const { return address >= begin && address < end; }
  };

  bool note_boundary(std::string_view name, uint64_t address);
  [[nodiscard]] const Symbol* containing(uint64_t address) const;

  std::vector<Symbol> symbols_;
  std::string names_;
  Range core_text_;
  Range core_data_;
  Range sched_text_;
  Range lock_text_;
  bool has_variables_ = false;
};

}  // namespace kerntop
