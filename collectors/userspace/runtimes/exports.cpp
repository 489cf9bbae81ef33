#include "collectors/userspace/runtimes/exports.hpp"

#include "collectors/userspace/runtimes/runtime.hpp"

namespace kerntop {

Exports::Exports(Process& process, const Mapping& first) : file_(process.file(first)), path_(first.path) {
  constexpr uint16_t kMostSegments = 64;
  constexpr uint64_t kMostDynamicBytes = 16384;
  const auto header = file_.get<Elf64_Ehdr>(0);
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
    fail("it is no 64-bit program");
  Elf64_Phdr dynamic{};
  for (uint16_t index = 0; index < std::min(header.e_phnum, kMostSegments); ++index) {
    const auto segment = file_.get<Elf64_Phdr>(header.e_phoff + index * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD) segments_.push_back(segment);
    if (segment.p_type == PT_DYNAMIC) dynamic = segment;
  }
  if (segments_.empty()) fail("it has no segments");
  bias_ = first.start - (segments_[0].p_vaddr - segments_[0].p_offset);
  const std::string table = file_.read(dynamic.p_offset, std::min(dynamic.p_filesz, kMostDynamicBytes));
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= table.size(); at += sizeof(Elf64_Dyn)) {
    const auto entry = load<Elf64_Dyn>(&table[at]);
    if (entry.d_tag == DT_GNU_HASH) hashes_ = offset_of(entry.d_un.d_ptr);
    if (entry.d_tag == DT_SYMTAB) symbols_ = offset_of(entry.d_un.d_ptr);
    if (entry.d_tag == DT_STRTAB) names_ = offset_of(entry.d_un.d_ptr);
  }
}

uint64_t Exports::offset_of(uint64_t address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (address - segment.p_vaddr < segment.p_filesz) return address - segment.p_vaddr + segment.p_offset;
  }
  return 0;
}

uint64_t Exports::find(std::string_view name) {
  constexpr uint32_t kLongestChain = 4096;
  struct Header {
    uint32_t buckets, first_symbol, filter_words, filter_shift;
  };
  const Header table = hashes_ != 0 ? file_.get<Header>(hashes_) : Header{};
  if (table.buckets == 0) return 0;
  uint32_t hash = 5381;
  for (const char letter : name) hash = hash * 33 + static_cast<unsigned char>(letter);
  const uint64_t buckets = hashes_ + sizeof table + table.filter_words * sizeof(uint64_t);
  const uint64_t chains = buckets + table.buckets * sizeof hash;
  const auto first = file_.get<uint32_t>(buckets + hash % table.buckets * sizeof hash);
  for (uint64_t index = first; first >= table.first_symbol && first != 0 && index - first < kLongestChain;
       ++index) {
    // The lowest bit ends the chain.
    const auto link = file_.get<uint32_t>(chains + (index - table.first_symbol) * sizeof hash);
    if ((link | 1U) == (hash | 1U)) {
      const auto symbol = file_.get<Elf64_Sym>(symbols_ + index * sizeof(Elf64_Sym));
      if (symbol.st_shndx != SHN_UNDEF && file_.c_string(names_ + symbol.st_name, name.size() + 1) == name)
        return bias_ + symbol.st_value;
    }
    if ((link & 1U) != 0) break;
  }
  return 0;
}

std::string Exports::text_after(std::string_view marker, size_t most) {
  constexpr uint64_t kBlockBytes = 64 << 10U;
  // Constants are as a rule in the last segment that cannot be written.
  for (auto segment = segments_.rbegin(); segment != segments_.rend(); ++segment) {
    for (uint64_t at = 0; (segment->p_flags & PF_W) == 0 && at < segment->p_filesz; at += kBlockBytes) {
      const std::string block = file_.read(segment->p_offset + at, kBlockBytes + marker.size() + most);
      if (block.empty()) break;
      if (const size_t found = block.find(marker); found < kBlockBytes)
        return block.substr(found + marker.size(), most);
    }
  }
  return {};
}

std::optional<Exports> object_with(Process& process, std::initializer_list<std::string_view> parts,
                                   std::string_view symbol) {
  for (const Mapping& mapping : process.mappings().all()) {
    const auto is_in_name = [&](std::string_view part) {
      return mapping.name().find(part) != std::string::npos;
    };
    if (mapping.offset != 0 || !mapping.has_file() || std::ranges::none_of(parts, is_in_name)) continue;
    const auto has_symbol = [&] { return Exports(process, mapping).find(symbol) != 0; };
    if (unless_torn(has_symbol)) return Exports(process, mapping);
  }
  return std::nullopt;
}

}  // namespace kerntop
