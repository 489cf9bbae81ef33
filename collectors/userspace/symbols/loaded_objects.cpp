#include "collectors/userspace/symbols/loaded_objects.hpp"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/bytes.hpp"
#include "collectors/userspace/symbols/elf_files.hpp"

namespace kerntop {
namespace {

// The mapping itself, and then the nearest of other files on either side, whose code it may have replaced.
std::vector<const Mapping*> possible_origins(const Mappings& mappings, const Mapping& code) {
  std::vector<const Mapping*> origins{&code};
  const auto is_other_file = [&](const Mapping& each) { return each.inode != 0 && each.inode != code.inode; };
  const auto own = mappings.all().begin() + (&code - mappings.all().data());
  if (const auto below = std::find_if(std::reverse_iterator(own), mappings.all().rend(), is_other_file);
      below != mappings.all().rend())
    origins.push_back(&*below);
  if (const auto above = std::find_if(own, mappings.all().end(), is_other_file);
      above != mappings.all().end())
    origins.push_back(&*above);
  return origins;
}

// Its inlined functions say nothing about the program, and its debug file is unpacked for every job.
bool is_c_library(std::string_view name) {
  return std::ranges::any_of(std::array{"libc.so", "libc-", "libpthread", "ld-"},
                             [&](const char* prefix) { return name.starts_with(prefix); });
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

LoadedObjects::Object& LoadedObjects::object_of(Dwfl_Module* module) {
  void** slot = nullptr;
  dwfl_module_info(module, &slot, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  return *static_cast<Object*>(*slot);
}

Fd LoadedObjects::find_debug_file(const Object& object, FileRequest::Kind kind, const std::string& name,
                                  const std::function<bool(const Fd&)>& fits) {
  for (uint8_t place = 0; place < FileRequest::kPlaces && !name.empty(); ++place) {
    if (Fd file = process_.open({kind, place, object.origin->start, name}); file && fits(file)) return file;
  }
  return {};
}

// This stands in for libdw's own search, which would follow any path in the file, and ask debuginfod.
int LoadedObjects::give_debug_file(Dwfl_Module* module, void** object, const char* /*name*/,
                                   Dwarf_Addr /*base*/, const char* /*path*/, const char* link,
                                   GElf_Word checksum, char** /*debug_path*/) {
  using Kind = FileRequest::Kind;
  Object& self = *static_cast<Object*>(*object);
  const std::string name = link != nullptr ? link : "";
  std::string build_id;
  const auto fits = [&](const Fd& file) {
    return build_id.empty() ? checksum_of(file) == checksum : build_id_of(file) == build_id;
  };
  // Once it has the debug information, libdw asks for the part that dwz has moved into a shared file.
  if (Dwarf_Addr bias = 0;
      dwfl_module_info(module, nullptr, nullptr, nullptr, &bias, nullptr, nullptr, nullptr) != nullptr &&
      bias != ~Dwarf_Addr{0}) {
    constexpr std::string_view kFolder = ".dwz/";
    const size_t folder = name.find(kFolder);
    if (folder == std::string::npos) return -1;
    const char* ignored = nullptr;
    const void* bits = nullptr;
    const ssize_t count = dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module, &bias), &ignored, &bits);
    build_id = hex_of(bits, count);
    return dup(
        self.owner->find_debug_file(self, Kind::shared_by_dwz, name.substr(folder + kFolder.size()), fits)
            .get());
  }
  const unsigned char* bits = nullptr;
  GElf_Addr ignored = 0;
  const int count = dwfl_module_build_id(module, &bits, &ignored);
  build_id = hex_of(bits, count);
  self.debug_file = self.owner->find_debug_file(self, Kind::by_build_id, build_id, fits);
  if (!self.debug_file) self.debug_file = self.owner->find_debug_file(self, Kind::by_debug_link, name, fits);
  return dup(self.debug_file.get());
}

Dwfl_Module* LoadedObjects::report(const Mapping& code, const Mapping& origin) {
  Object object{this, &origin};
  if (origin.path == "[vdso]" && origin.start > UINT32_MAX) {
    object.elf.reset(elf_memory(vdso_.data(), vdso_.size()));
  } else if (origin.inode != 0) {
    object.file = process_.open({.address = origin.start});
    if (object.file) object.elf.reset(elf_begin(object.file.get(), ELF_C_READ_MMAP, nullptr));
  }
  const std::optional<Extent> extent =
      object.elf ? extent_of(process_, object.elf.get(), code, origin) : std::nullopt;
  if (!extent) return nullptr;
  dwfl_report_begin_add(dwfl_.get());
  Dwfl_Module* module = dwfl_report_module(dwfl_.get(), origin.name().c_str(), extent->low, extent->high);
  dwfl_report_end(dwfl_.get(), nullptr, nullptr);
  void** slot = nullptr;
  dwfl_module_info(module, &slot, nullptr, nullptr, nullptr, nullptr, nullptr, nullptr);
  if (slot == nullptr || *slot != nullptr) return module;
  try {
    if (has_section(object.elf.get(), ".go.buildinfo")) object.go = GoProgram::find(process_, origin);
  } catch (const Failure&) {
    // Its symbols will have to do.
    object.go = nullptr;
  }
  *slot = &objects_.emplace_back(std::move(object));
  return module;
}

Dwfl_Module* LoadedObjects::load(const Mapping& code) {
  const auto [known, is_new] = modules_.try_emplace(code.start);
  if (!is_new) return known->second;
  for (const Mapping* origin : possible_origins(mappings_, code)) {
    if (known->second == nullptr) known->second = report(code, *origin);
  }
  return known->second;
}

bool LoadedObjects::has_frame_info(uint64_t address) {
  const Mapping* code = mappings_.find_code(address);
  Dwfl_Module* module = code != nullptr ? load(*code) : nullptr;
  return module != nullptr &&
         std::ranges::any_of(std::array{dwfl_module_eh_cfi, dwfl_module_dwarf_cfi}, [&](auto table_of) {
           Dwarf_Addr bias = 0;
           Dwarf_CFI* table = table_of(module, &bias);
           Dwarf_Frame* found = nullptr;
           if (table == nullptr || dwarf_cfi_addrframe(table, address - bias, &found) != 0) return false;
           const Owned<Dwarf_Frame, free> frame(found);
           return true;
         });
}

bool LoadedObjects::lacks_frame_info(uint64_t address) {
  const Mapping* code = mappings_.find_code(address);
  Dwfl_Module* module = code != nullptr ? load(*code) : nullptr;
  return module != nullptr && !object_of(module).go && !has_frame_info(address);
}

void LoadedObjects::name_in_module(Dwfl_Module* module, AddressFrames& frames) {
  const Object& object = object_of(module);
  AddressNames names;
  for (const auto& entry : frames) names[entry.first];
  name_by_symbols(module, true, names);
  Dwarf_Addr bias = 0;
  Elf* elf = dwfl_module_getelf(module, &bias);
  for (auto& [address, name] : names) {
    if (object.go && !object.go->function_at(address).empty()) name = object.go->function_at(address);
    // An ELF file's own address is what addr2line takes.
    frames[address] = {name.empty() ? fmt::format("{}+{:#x}", object.origin->name(), address - bias) : name};
  }
  if (object.go || is_c_library(object.origin->name())) return;
  // A file without symbols has had its debug file looked for by now.
  const Owned<Elf, elf_end> separate(elf_begin(object.debug_file.get(), ELF_C_READ_MMAP, nullptr));
  if (Elf* debug = separate ? separate.get() : elf; has_section(debug, ".debug_info"))
    add_inlined_functions(module, debug, frames);
}

void LoadedObjects::name_generated_code(AddressFrames& frames) {
  AddressNames names;
  for (const auto& entry : frames) names[entry.first];
  if (const Fd map = process_.open({.kind = FileRequest::Kind::perf_map})) read_perf_map(map.get(), names);
  for (const auto& [address, name] : names) {
    const Mapping& code = *mappings_.find_code(address);
    frames[address] = {name.empty() ? fmt::format("{}+{:#x}", code.name(), address - code.start + code.offset)
                                    : name};
  }
}

void LoadedObjects::name_functions(AddressFrames& frames) {
  std::map<Dwfl_Module*, AddressFrames> by_module;
  for (const auto& entry : frames) by_module[load(*mappings_.find_code(entry.first))][entry.first];
  frames.clear();
  for (auto& [module, some] : by_module) {
    module != nullptr ? name_in_module(module, some) : name_generated_code(some);
    frames.merge(some);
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
