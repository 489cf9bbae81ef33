#include "collectors/userspace/symbols/loaded_objects.hpp"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <set>

#include "base/bytes.hpp"

namespace kerntop {
namespace {

struct Extent {
  uint64_t low;
  uint64_t high;
};

// Where the object lies, going by the segment that the mapping holds. The mappings next to it are no guide,
// since a program may map its own file again.
std::optional<Extent> extent_of(Elf* elf, const Mapping& code) {
  size_t count = 0;
  if (elf_getphdrnum(elf, &count) != 0) return std::nullopt;
  std::optional<uint64_t> low;
  std::optional<uint64_t> bias;
  uint64_t high = 0;
  GElf_Phdr segment;
  for (size_t index = 0; index < count && gelf_getphdr(elf, static_cast<int>(index), &segment) != nullptr;
       ++index) {
    if (segment.p_type != PT_LOAD) continue;
    // libdwfl rounds it so, too.
    if (!low) low = segment.p_vaddr & -segment.p_align;
    high = segment.p_vaddr + segment.p_memsz;
    if (!bias && (segment.p_flags & PF_X) != 0 && segment.p_offset < code.offset + (code.end - code.start) &&
        code.offset < segment.p_offset + segment.p_filesz)
      bias = code.start - code.offset + segment.p_offset - segment.p_vaddr;
  }
  if (!bias || !low || *bias + *low >= *bias + high) return std::nullopt;
  return Extent{*bias + *low, *bias + high};
}

std::string hex_of(const void* bytes, ssize_t count) {
  std::string text;
  for (ssize_t index = 0; index < count; ++index)
    text += fmt::format("{:02x}", static_cast<const unsigned char*>(bytes)[index]);
  return text;
}

std::string build_id_of(const Fd& file) {
  const Owned<Elf, elf_end> elf(elf_begin(file.get(), ELF_C_READ_MMAP, nullptr));
  const void* bits = nullptr;
  const ssize_t count = elf ? dwelf_elf_gnu_build_id(elf.get(), &bits) : 0;
  return hex_of(bits, count);
}

// CRC-32, which is all that ties a debug file to an object without a build id.
std::optional<uint32_t> checksum_of(const Fd& file) {
  // To read more would push others' pages out of the cache.
  constexpr off_t kMostBytes = 256 << 20U;
  if (lseek(file.get(), 0, SEEK_END) > kMostBytes || lseek(file.get(), 0, SEEK_SET) != 0) return std::nullopt;
  std::array<uint32_t, 256> table{};
  for (uint32_t byte = 0; byte < table.size(); ++byte) {
    uint32_t& entry = table.at(byte) = byte;
    for (int bit = 0; bit < 8; ++bit) entry = (entry >> 1U) ^ ((entry & 1U) != 0 ? 0xedb88320 : 0);
  }
  uint32_t sum = UINT32_MAX;
  std::array<unsigned char, 65536> block{};
  for (ssize_t count = 0; (count = read(file.get(), block.data(), block.size())) > 0;) {
    for (size_t index = 0; index < static_cast<size_t>(count); ++index)
      sum = table[(sum ^ block[index]) & 0xffU] ^ (sum >> 8U);
  }
  return ~sum;
}

// One pass over the symbols for all the addresses, where dwfl_module_addrname would make one for each.
void name_by_symbols(Dwfl_Module* module, bool functions, AddressNames& names) {
  std::map<uint64_t, std::pair<const char*, uint64_t>> best;
  const int count = dwfl_module_getsymtab(module);
  for (int index = 1; index < count; ++index) {
    GElf_Sym symbol;
    GElf_Addr start = 0;
    GElf_Word section = SHN_UNDEF;
    const char* name = dwfl_module_getsym_info(module, index, &symbol, &start, &section, nullptr, nullptr);
    if (name == nullptr || section == SHN_UNDEF ||
        GELF_ST_TYPE(symbol.st_info) != (functions ? STT_FUNC : STT_OBJECT))
      continue;
    for (auto each = names.lower_bound(start); each != names.end() && each->first - start < symbol.st_size;
         ++each) {
      auto& [known, known_start] = best[each->first];
      if (known == nullptr || start > known_start || (start == known_start && is_better_alias(name, known))) {
        known = name;
        known_start = start;
      }
    }
  }
  for (const auto& [address, symbol] : best) {
    std::string& name = names[address] = readable_symbol(symbol.first);
    if (!functions && address != symbol.second) name += fmt::format("+{:#x}", address - symbol.second);
  }
}

}  // namespace

std::string own_vdso() {
  const auto* image =
      reinterpret_cast<const char*>(getauxval(AT_SYSINFO_EHDR));  // NOLINT(performance-no-int-to-ptr)
  if (image == nullptr) return {};
  const auto header = load<Elf64_Ehdr>(image);
  return {image, header.e_shoff + size_t{header.e_shnum} * header.e_shentsize};
}

LoadedObjects::LoadedObjects(Process& process)
    : process_(process), mappings_(process.mappings()), vdso_(own_vdso()), dwfl_(dwfl_begin(&callbacks_)) {
  if (!dwfl_) fail("libdw: {}", dwfl_errmsg(-1));
}

int LoadedObjects::give_elf(Dwfl_Module* /*module*/, void** object, const char* /*name*/, Dwarf_Addr /*base*/,
                            char** /*path*/, Elf** elf) {
  *elf = static_cast<Object*>(*object)->elf.release();
  return -1;
}

// This stands in for libdw's own search, which would follow any path in the file, and ask debuginfod.
int LoadedObjects::give_debug_file(Dwfl_Module* module, void** object, const char* /*name*/,
                                   Dwarf_Addr /*base*/, const char* /*path*/, const char* link,
                                   GElf_Word checksum, char** /*debug_path*/) {
  Object& self = *static_cast<Object*>(*object);
  // A second call is for the file that dwz shares among packages, which has neither symbols nor frames.
  if (std::exchange(self.sought_debug_file, true)) return -1;
  const unsigned char* bits = nullptr;
  GElf_Addr ignored = 0;
  const int count = dwfl_module_build_id(module, &bits, &ignored);
  const std::string build_id = hex_of(bits, count);
  for (const auto& [kind, name] :
       {std::pair(FileRequest::Kind::by_build_id, build_id),
        std::pair(FileRequest::Kind::by_debug_link, std::string(link != nullptr ? link : ""))}) {
    for (uint8_t place = 0; place < FileRequest::kPlaces && !name.empty(); ++place) {
      Fd file = self.owner->process_.open({kind, place, self.code_address, name});
      if (file && (build_id.empty() ? checksum_of(file) == checksum : build_id_of(file) == build_id))
        return dup(file.get());
    }
  }
  return -1;
}

Dwfl_Module* LoadedObjects::report(const Mapping& code) {
  Object& object = objects_.emplace_back(Object{this, code.start});
  if (code.path == "[vdso]" && code.start > UINT32_MAX) {
    object.elf.reset(elf_memory(vdso_.data(), vdso_.size()));
  } else if (code.inode != 0) {
    object.file = process_.open({.address = code.start});
    if (object.file) object.elf.reset(elf_begin(object.file.get(), ELF_C_READ_MMAP, nullptr));
  }
  const std::optional<Extent> extent = object.elf ? extent_of(object.elf.get(), code) : std::nullopt;
  if (!extent) return nullptr;
  dwfl_report_begin_add(dwfl_.get());
  Dwfl_Module* module = dwfl_report_module(dwfl_.get(), code.name().c_str(), extent->low, extent->high);
  dwfl_report_end(dwfl_.get(), nullptr, nullptr);
  void** slot = nullptr;
  dwfl_module_info(module, &slot, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (slot != nullptr && *slot == nullptr) *slot = &object;
  return module;
}

Dwfl_Module* LoadedObjects::load(const Mapping& code) {
  const auto [known, is_new] = modules_.try_emplace(code.start);
  if (is_new) known->second = report(code);
  return known->second;
}

void LoadedObjects::name_functions(AddressNames& names) {
  std::map<Dwfl_Module*, AddressNames> by_module;
  for (const auto& [address, name] : names) by_module[load(*mappings_.find_code(address))][address];
  for (auto& [module, some] : by_module) {
    Dwarf_Addr bias = 0;
    const bool is_elf = module != nullptr && dwfl_module_getelf(module, &bias) != nullptr;
    if (is_elf) {
      name_by_symbols(module, true, some);
    } else if (const Fd map = process_.open({.kind = FileRequest::Kind::perf_map})) {
      read_perf_map(map.get(), some);
    }
    for (auto& [address, name] : some) {
      const Mapping& code = *mappings_.find_code(address);
      // An ELF file's own address is what addr2line takes.
      const uint64_t offset = is_elf ? address - bias : address - code.start + code.offset;
      names[address] = name.empty() ? fmt::format("{}+{:#x}", code.name(), offset) : std::move(name);
    }
  }
}

void LoadedObjects::name_variables(AddressNames& names) {
  std::set<Dwfl_Module*> holders;
  for (const auto& [address, name] : names) {
    const Mapping* code = mappings_.code_below(address);
    Dwfl_Module* module = code != nullptr ? load(*code) : nullptr;
    Dwarf_Addr end = 0;
    dwfl_module_info(module, nullptr, nullptr, &end, nullptr, nullptr, nullptr, nullptr);
    if (address < end) holders.insert(module);
  }
  for (Dwfl_Module* module : holders) name_by_symbols(module, false, names);
}

}  // namespace kerntop
