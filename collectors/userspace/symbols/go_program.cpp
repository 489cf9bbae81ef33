#include "collectors/userspace/symbols/go_program.hpp"

#include <elf.h>

#include <algorithm>

#include "collectors/userspace/symbols/name_messages.hpp"

namespace kerntop {
namespace {

// What the table of functions begins with since Go 1.18, and since 1.20. Names are found alike in both.
constexpr std::array<uint32_t, 2> kGoTableMagics{0xfffffff0, 0xfffffff1};

// The words of runtime.moduledata that are used, by their positions.
enum ModuleWord : uint8_t {
  kModuleNames = 1,
  kModuleFunctions = 13,
  kModuleIndex = 16,
  kModuleIndexLength = 17,
  kModuleText = 22,
  kModuleTextEnd = 23,
  kModuleBss = 28,
  kModuleBssEnd = 29,
  kModuleWords = 30
};

using Sections = std::map<std::string, Elf64_Shdr, std::less<>>;

// None unless it is a 64-bit ELF file.
Sections sections_of(Memory& file) {
  constexpr size_t kMostSections = 256;
  const auto header = file.try_get<Elf64_Ehdr>(0).value_or(Elf64_Ehdr{});
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64) return {};
  const auto section = [&](size_t index) {
    return file.try_get<Elf64_Shdr>(header.e_shoff + index * sizeof(Elf64_Shdr)).value_or(Elf64_Shdr{});
  };
  const uint64_t names = section(header.e_shstrndx).sh_offset;
  Sections sections;
  for (size_t index = 0; index < std::min<size_t>(header.e_shnum, kMostSections); ++index) {
    const Elf64_Shdr each = section(index);
    if ((each.sh_flags & SHF_WRITE) != 0) sections[file.c_string(names + each.sh_name, 32)] = each;
  }
  return sections;
}

// Since Go 1.18 the version follows a header of 32 bytes, after its length.
std::string go_version(Memory& file, const Elf64_Shdr& build_info) {
  constexpr size_t kFlags = 15;
  constexpr size_t kHeaderBytes = 32;
  constexpr unsigned kInlineVersion = 2;
  const std::string header = file.read_all(build_info.sh_offset, kHeaderBytes + 1);
  if (!header.starts_with("\xff Go buildinf:")) fail("it only looks like a Go program");
  if ((static_cast<uint8_t>(header[kFlags]) & kInlineVersion) == 0) fail("its Go is older than 1.18");
  const size_t length = std::min<size_t>(static_cast<uint8_t>(header.back()), 32);
  return file.c_string(build_info.sh_offset + header.size(), length);
}

// The writable mapping that holds the start of a section tells where it lies.
GoProgram::Range loaded_range(const Mappings& mappings, const Mapping& object, const Elf64_Shdr& section) {
  for (const Mapping& each : mappings.all()) {
    if (each.device != object.device || each.inode != object.inode || !each.writable || each.shared ||
        section.sh_offset - each.offset >= each.end - each.start)
      continue;
    const uint64_t start = each.start + (section.sh_offset - each.offset);
    return {start, start + section.sh_size};
  }
  return {};
}

// moduledata begins with the table's address, and the slice of names that the table's header points to.
uint64_t find_module(Memory& memory, GoProgram::Range range) {
  constexpr uint64_t kNamesOffsetAt = 32;
  constexpr uint64_t kLongestHeader = 256;
  return find_words<4>(memory, range, [&](const std::array<uint64_t, 4>& words) {
    const auto [table, names, length, capacity] = words;
    return names > table && names - table <= kLongestHeader && length == capacity && length != 0 &&
           std::ranges::count(kGoTableMagics, memory.try_get<uint32_t>(table).value_or(0)) != 0 &&
           memory.try_get<uint64_t>(table + kNamesOffsetAt) == names - table;
  });
}

}  // namespace

std::unique_ptr<GoProgram> GoProgram::find(Process& process, const Mapping& mapping) {
  Memory& file = process.file(mapping);
  const Sections sections = sections_of(file);
  const auto build_info = sections.find(".go.buildinfo");
  if (build_info == sections.end()) return nullptr;
  const std::string version = go_version(file, build_info->second);
  // It has a section of its own since Go 1.26.
  for (const char* name : {".go.module", ".noptrdata"}) {
    const auto section = sections.find(name);
    if (section == sections.end()) continue;
    if (const uint64_t module =
            find_module(process.memory(), loaded_range(process.mappings(), mapping, section->second)))
      return std::unique_ptr<GoProgram>(new GoProgram(process.memory(), version, module));
  }
  fail("the tables of {} are not understood", version);
}

GoProgram::GoProgram(Memory& memory, std::string version, uint64_t module)
    : memory_(memory), version_(std::move(version)) {
  const auto words = memory.get<std::array<uint64_t, kModuleWords>>(module);
  names_ = words[kModuleNames];
  functions_ = words[kModuleFunctions];
  index_ = words[kModuleIndex];
  index_length_ = words[kModuleIndexLength];
  text_ = {words[kModuleText], words[kModuleTextEnd]};
  bss_ = {words[kModuleBss], words[kModuleBssEnd]};
}

const std::string& GoProgram::function_at(uint64_t address) {
  const auto [known, is_new] = known_.try_emplace(address);
  if (is_new) known->second = look_up(address);
  return known->second;
}

std::string GoProgram::look_up(uint64_t address) {
  // An entry of the index says where in `functions_` a function is described, and that description says where
  // in `names_` its name is. Both begin with the function's offset in the code.
  struct Entry {
    uint32_t code_offset;
    uint32_t offset;
  };
  if (address < text_.start || address >= text_.end || index_length_ < 2) return {};
  std::optional<Entry> best;
  // The last entry only marks the end.
  for (uint64_t low = 0, high = index_length_ - 1; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    const std::optional<Entry> entry = memory_.try_get<Entry>(index_ + middle * sizeof(Entry));
    if (!entry) return {};
    if (entry->code_offset <= address - text_.start) {
      best = entry;
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (!best) return {};
  const std::optional<Entry> function = memory_.try_get<Entry>(functions_ + best->offset);
  if (!function || function->code_offset != best->code_offset) return {};
  return memory_.c_string(names_ + function->offset, kLongestSymbol);
}

}  // namespace kerntop
