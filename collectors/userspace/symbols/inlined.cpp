#include "collectors/userspace/symbols/inlined.hpp"

#include <dwarf.h>

#include "collectors/userspace/symbols/symbol_names.hpp"

namespace kerntop {
namespace {

// The outermost are the program's own. Deeper ones are a library's details, and would crowd the callers out.
constexpr size_t kMostInlinedPerFrame = 3;
constexpr int kDeepestScope = 64;

// libdw unpacks every compressed section before it reads any, at about 200M a second.
bool is_cheap_to_read(Elf* elf) {
  constexpr uint64_t kMostUnpackedBytes = 32 << 20U;
  uint64_t bytes = 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    if (GElf_Chdr packed; gelf_getchdr(section, &packed) != nullptr)
      bytes += std::min(packed.ch_size, kMostUnpackedBytes);
  }
  return bytes < kMostUnpackedBytes;
}

class InlineSearch {
 public:
  InlineSearch(const AddressFrames& wanted, Dwarf_Addr bias) : wanted_(wanted), bias_(bias) {}

  void search(Dwarf_Die& scope, int depth) {
    const int tag = dwarf_tag(&scope);
    const bool only_groups = tag == DW_TAG_namespace || tag == DW_TAG_structure_type;
    const std::vector<uint64_t> inside = addresses_in(scope);
    if (depth > kDeepestScope || (inside.empty() && !only_groups)) return;
    if (const std::string name = tag == DW_TAG_inlined_subroutine ? name_of(scope) : ""; !name.empty()) {
      for (const uint64_t address : inside) {
        if (found_[address].size() < kMostInlinedPerFrame) found_[address].push_back(name + " [inlined]");
      }
    }
    Dwarf_Die child;
    for (int status = dwarf_child(&scope, &child); status == 0; status = dwarf_siblingof(&child, &child))
      search(child, depth + 1);
  }

  // Outermost first.
  [[nodiscard]] const AddressFrames& found() const { return found_; }

 private:
  [[nodiscard]] std::vector<uint64_t> addresses_in(Dwarf_Die& scope) const {
    std::vector<uint64_t> inside;
    Dwarf_Addr base = 0;
    Dwarf_Addr low = 0;
    Dwarf_Addr high = 0;
    for (ptrdiff_t next = 0; (next = dwarf_ranges(&scope, next, &base, &low, &high)) > 0;) {
      // The linker leaves the ranges of the code that it has discarded at address 0.
      if (low == 0) continue;
      for (auto each = wanted_.lower_bound(low + bias_); each != wanted_.end() && each->first < high + bias_;
           ++each)
        inside.push_back(each->first);
    }
    return inside;
  }

  static std::string name_of(Dwarf_Die& function) {
    for (const unsigned name : {DW_AT_linkage_name, DW_AT_name}) {
      Dwarf_Attribute attribute;
      if (const char* text = dwarf_formstring(dwarf_attr_integrate(&function, name, &attribute)))
        return readable_symbol(text);
    }
    return {};
  }

  const AddressFrames& wanted_;
  Dwarf_Addr bias_;
  AddressFrames found_;
};

}  // namespace

// libdw's own search needs .debug_aranges, which clang leaves out, and does not look into namespaces.
void add_inlined_functions(Dwfl_Module* module, Elf* debug_file, AddressFrames& frames) {
  Dwarf_Addr bias = 0;
  Dwarf* dwarf = is_cheap_to_read(debug_file) ? dwfl_module_getdwarf(module, &bias) : nullptr;
  if (dwarf == nullptr) return;
  InlineSearch search(frames, bias);
  Dwarf_Die unit;
  for (Dwarf_CU* each = nullptr; dwarf_get_units(dwarf, each, &each, nullptr, nullptr, &unit, nullptr) == 0;)
    search.search(unit, 0);
  for (const auto& [address, names] : search.found())
    frames[address].insert(frames[address].begin(), names.rbegin(), names.rend());
}

}  // namespace kerntop
