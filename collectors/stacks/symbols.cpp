#include "collectors/stacks/symbols.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/flat_map.hpp"

namespace kerntop {
namespace {

bool is_clutter(std::string_view name) {
  constexpr std::array<std::string_view, 9> kPrefixes{
      "__pfx_", "__ksym", "__kstr", "__crc_", "__tpstrtab", "__func__", "__start_", "__bss_start", "$"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](auto prefix) { return name.starts_with(prefix); });
}

}  // namespace

bool Symbols::note_boundary(std::string_view name, uint64_t address) {
  const std::array<std::pair<std::string_view, uint64_t*>, 8> boundaries{
      {{"_stext", &core_text_.begin},
       {"_etext", &core_text_.end},
       {"_sdata", &core_data_.begin},
       {"_edata", &core_data_.end},
       {"__sched_text_start", &sched_text_.begin},
       {"__sched_text_end", &sched_text_.end},
       {"__lock_text_start", &lock_text_.begin},
       {"__lock_text_end", &lock_text_.end}}};
  for (const auto& [marker, bound] : boundaries) {
    if (name != marker) continue;
    *bound = address;
    return true;
  }
  return false;
}

Symbols::Symbols(std::istream& kallsyms) {
  for (std::string line; std::getline(kallsyms, line);) {
    uint64_t address = 0;
    const char* after = std::from_chars(line.data(), line.data() + line.size(), address, 16).ptr;
    const auto digits = static_cast<size_t>(after - line.data());
    if (address == 0 || line.size() < digits + 4) continue;
    const char type = static_cast<char>(line[digits + 1] | ' ');
    const std::string_view rest = std::string_view(line).substr(digits + 3);
    const std::string_view name = rest.substr(0, rest.find('\t'));
    const bool is_code = type == 't' || type == 'w';
    if ((!is_code && type != 'd' && type != 'b') ||
        (name.starts_with('_') && (note_boundary(name, address) || is_clutter(name))))
      continue;
    const std::string_view module = rest.substr(name.size());
    symbols_.push_back({address, static_cast<uint32_t>(names_.size()),
                        static_cast<uint16_t>(module.empty() ? 0 : hash_text(module) | 1U), is_code});
    names_.append(name).push_back('\0');
  }
  size_t variables = 0;
  for (Symbol& symbol : symbols_) {
    // Some builds, such as Debian's of Linux 6.18, give variables the letter of code.
    if (core_data_.holds(symbol.address)) symbol.is_code = false;
    variables += symbol.is_code ? 0 : 1;
  }
  // Without CONFIG_KALLSYMS_ALL there are only a few markers, which name no lock.
  has_variables_ = variables * 100 > symbols_.size();
  std::stable_sort(symbols_.begin(), symbols_.end(),
                   [](const Symbol& left, const Symbol& right) { return left.address < right.address; });
  symbols_.shrink_to_fit();
  names_.shrink_to_fit();
}

const Symbols::Symbol* Symbols::containing(uint64_t address) const {
  const auto next =
      std::upper_bound(symbols_.begin(), symbols_.end(), address,
                       [](uint64_t wanted, const Symbol& symbol) { return wanted < symbol.address; });
  if (next == symbols_.begin()) return nullptr;
  const Symbol& found = *(next - 1);
  constexpr uint64_t kLargestSymbol = 64 << 10U;
  constexpr uint64_t kLargestLastSymbol = 256;
  const bool bounded = next != symbols_.end() && next->image == found.image &&
                       next->address - found.address < 16 * kLargestSymbol;
  return address - found.address < (bounded ? kLargestSymbol : kLargestLastSymbol) ? &found : nullptr;
}

std::optional<std::string_view> Symbols::function(uint64_t address) const {
  const Symbol* symbol = containing(address);
  if (symbol == nullptr || !symbol->is_code) return std::nullopt;
  return names_.c_str() + symbol->name;
}

std::optional<std::string> Symbols::variable(uint64_t address) const {
  const Symbol* symbol = has_variables_ ? containing(address) : nullptr;
  if (symbol == nullptr || symbol->is_code) return std::nullopt;
  const std::string name = names_.c_str() + symbol->name;
  return address == symbol->address ? name : fmt::format("{}+{:#x}", name, address - symbol->address);
}

}  // namespace kerntop
