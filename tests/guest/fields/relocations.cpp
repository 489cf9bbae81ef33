#include "tests/guest/fields/relocations.hpp"

#include <elf.h>
#include <linux/bpf.h>

#include <optional>

#include "base/bytes.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

std::string_view section_of(std::string_view elf, std::string_view name) {
  const auto file = load<Elf64_Ehdr>(elf.data());
  const auto header = [&](size_t index) {
    return load<Elf64_Shdr>(&elf[file.e_shoff + index * file.e_shentsize]);
  };
  for (size_t index = 0; index < file.e_shnum; ++index) {
    if (name == &elf[header(file.e_shstrndx).sh_offset + header(index).sh_name])
      return elf.substr(header(index).sh_offset, header(index).sh_size);
  }
  return {};
}

uint32_t plain(const btf* types, uint32_t id) { return static_cast<uint32_t>(btf__resolve_type(types, id)); }

std::string name_of(const btf* types, uint32_t id) {
  const std::string name = btf__name_by_offset(types, btf__type_by_id(types, id)->name_off);
  return name.substr(0, name.find("___", 1));
}

// Members of unions and structures without a name count as their parent's.
std::optional<FieldUse> find_member(const btf* types, uint32_t id, std::string_view name) {
  const btf_type* type = btf__type_by_id(types, id);
  for (uint32_t index = 0; btf_is_composite(type) && index < btf_vlen(type); ++index) {
    const btf_member& member = btf_members(type)[index];
    if (name == btf__name_by_offset(types, member.name_off)) return FieldUse{id, index, {}};
    if (member.name_off != 0) continue;
    if (auto inner = find_member(types, plain(types, member.type), name)) return inner;
  }
  return std::nullopt;
}

// Follows the relocation's path through the object's types and the kernel's side by side.
void add_path(const btf* own, const btf* kernel, const bpf_core_relo& relocation, const std::string& section,
              std::map<std::string, FieldUse>& into) {
  uint32_t ours = plain(own, relocation.type_id);
  const int root =
      btf__find_by_name_kind(kernel, name_of(own, ours).c_str(), btf_kind(btf__type_by_id(own, ours)));
  if (root <= 0) return;
  auto theirs = static_cast<uint32_t>(root);
  const std::vector<std::string> steps = split(btf__name_by_offset(own, relocation.access_str_off), ":");
  for (size_t step = 1; step < steps.size(); ++step) {
    const btf_type* type = btf__type_by_id(own, ours);
    if (btf_is_array(type)) {
      if (!btf_is_array(btf__type_by_id(kernel, theirs))) return;
      ours = plain(own, btf_array(type)->type);
      theirs = plain(kernel, btf_array(btf__type_by_id(kernel, theirs))->type);
      continue;
    }
    const btf_member& member = btf_members(type)[std::stoul(steps[step])];
    const std::string name = btf__name_by_offset(own, member.name_off);
    ours = plain(own, member.type);
    if (name.empty()) continue;
    const std::optional<FieldUse> found = find_member(kernel, theirs, name);
    if (!found) return;
    // Such as atomic_t, which is no more than its one member.
    if (const std::string parent = name_of(kernel, theirs); !parent.empty())
      into.try_emplace(join({parent, name}, "."), *found).first->second.sections.insert(section);
    theirs = plain(kernel, btf_members(btf__type_by_id(kernel, found->type_id))[found->member].type);
  }
}

}  // namespace

std::map<std::string, FieldUse> fields_used(std::string_view elf, const btf* own, const btf* kernel) {
  enum HeaderWord : size_t { kHeaderBytes = 1, kRelocationsOffset = 6, kRelocationsBytes = 7 };
  const std::string_view extension = section_of(elf, ".BTF.ext");
  const auto word = [&](size_t offset) { return load<uint32_t>(&extension[offset]); };
  size_t at = word(4 * kHeaderBytes) + word(4 * kRelocationsOffset);
  const size_t end = at + word(4 * kRelocationsBytes);
  std::map<std::string, FieldUse> fields;
  if (at == end) return fields;
  const size_t record_bytes = word(at);
  for (at += 4; at < end;) {
    const std::string section = btf__name_by_offset(own, word(at));
    uint32_t count = word(at + 4);
    for (at += 8; count > 0; --count, at += record_bytes) {
      const auto relocation = load<bpf_core_relo>(&extension[at]);
      if (relocation.kind <= BPF_CORE_FIELD_RSHIFT_U64) add_path(own, kernel, relocation, section, fields);
    }
  }
  return fields;
}

}  // namespace kerntop
