#include "collectors/userspace/process/mappings.hpp"

#include <fmt/core.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <charconv>

namespace kerntop {
namespace {

std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

}  // namespace

uint64_t take_hex(std::string_view& text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  uint64_t value = 0;
  const char* after = std::from_chars(text.data(), text.data() + text.size(), value, 16).ptr;
  text.remove_prefix(std::min(text.size(), static_cast<size_t>(after - text.data()) + 1));
  return value;
}

std::string Mapping::name() const { return path.empty() ? "[anon]" : path.substr(path.rfind('/') + 1); }

Mappings::Mappings(std::string_view maps) {
  constexpr std::string_view kDeleted = " (deleted)";
  while (!maps.empty()) {
    std::string_view line = take_until(maps, '\n');
    Mapping mapping;
    mapping.start = take_hex(line);
    mapping.end = take_hex(line);
    const std::string_view rights = take_until(line, ' ');
    mapping.writable = rights.find('w') != std::string::npos;
    mapping.executable = rights.find('x') != std::string::npos;
    mapping.shared = rights.find('s') != std::string::npos;
    mapping.offset = take_hex(line);
    const auto major_number = static_cast<unsigned>(take_hex(line));
    mapping.device = makedev(major_number, static_cast<unsigned>(take_hex(line)));
    const std::string_view inode = take_until(line, ' ');
    std::from_chars(inode.data(), inode.data() + inode.size(), mapping.inode);
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
    if (line.ends_with(kDeleted)) line.remove_suffix(kDeleted.size());
    mapping.path = line;
    // The file is read in pieces, between which the process may change its mappings.
    if (mapping.start < mapping.end && (all_.empty() || mapping.start >= all_.back().end))
      all_.push_back(std::move(mapping));
  }
}

std::string Mappings::text() const {
  std::string lines;
  for (const Mapping& each : all_) {
    lines += fmt::format("{:x}-{:x} r{}{}{} {:x} {:x}:{:x} {} {}\n", each.start, each.end,
                         each.writable ? 'w' : '-', each.executable ? 'x' : '-', each.shared ? 's' : 'p',
                         each.offset, major(each.device), minor(each.device), each.inode, each.path);
  }
  return lines;
}

std::vector<Mapping>::const_iterator Mappings::first_above(uint64_t address) const {
  return std::ranges::upper_bound(all_, address, {}, &Mapping::start);
}

const Mapping* Mappings::find(uint64_t address) const {
  const auto next = first_above(address);
  return next != all_.begin() && address < (next - 1)->end ? &*(next - 1) : nullptr;
}

const Mapping* Mappings::find_code(uint64_t address) const {
  const Mapping* mapping = find(address);
  return mapping != nullptr && mapping->executable ? mapping : nullptr;
}

const Mapping* Mappings::code_below(uint64_t address) const {
  const auto found = std::find_if(
      std::reverse_iterator(first_above(address)), all_.rend(),
      [](const Mapping& each) { return each.executable && (each.inode != 0 || !each.writable); });
  return found != all_.rend() ? &*found : nullptr;
}

}  // namespace kerntop
