#include "collectors/loading/trimmed_btf.hpp"

#include <bpf/btf.h>

#include <span>

#include "base/failure.hpp"
#include "base/flat_map.hpp"
#include "base/handles.hpp"

namespace kerntop {
namespace {

// Empty for what no relocation begins at. What follows three underscores only tells shapes of one type apart.
std::string_view root_name(const btf* types, uint32_t id) {
  const btf_type* type = btf__type_by_id(types, id);
  if (!btf_is_composite(type) && !btf_is_any_enum(type)) return {};
  const std::string_view name = btf__name_by_offset(types, type->name_off);
  return name.substr(0, name.find("___", 1));
}

uint32_t hash_name(std::string_view name) { return static_cast<uint32_t>(hash_text(name)); }

// Calls `visit` with each place in which the type names another.
template <typename Visit>
void each_reference(btf_type* type, Visit visit) {
  if (btf_is_composite(type)) {
    for (btf_member& member : std::span(btf_members(type), btf_vlen(type))) visit(member.type);
  } else if (btf_is_array(type)) {
    visit(btf_array(type)->type);
    visit(btf_array(type)->index_type);
  } else if (btf_is_mod(type) || btf_is_typedef(type)) {
    visit(type->type);
  } else if (btf_is_ptr(type)) {
    type->type = 0;
  }
}

}  // namespace

void BtfTrimmer::note(const btf* kernel, uint32_t id) {
  if (const std::string_view name = root_name(kernel, id); !name.empty())
    roots_.push_back({hash_name(name), id});
}

std::string BtfTrimmer::trim(const btf* kernel, const btf* wanted) const {
  FlatMap<bool> names;
  for (uint32_t id = 1; id < btf__type_cnt(wanted); ++id) names.insert(hash_name(root_name(wanted, id)));

  // A type's new id is its place here.
  std::vector<uint32_t> old_ids{0};
  FlatMap<uint32_t> new_ids;
  new_ids[0] = 0;
  const auto keep = [&](uint32_t id) {
    const auto [new_id, is_new] = new_ids.insert(id);
    if (is_new) {
      *new_id = static_cast<uint32_t>(old_ids.size());
      old_ids.push_back(id);
    }
    return *new_id;
  };
  for (const Root& root : roots_) {
    if (names.find(root.name_hash) != nullptr) keep(root.id);
  }

  const Owned<btf, btf__free> trimmed(btf__new_empty());
  for (uint32_t id = 1; trimmed && id < old_ids.size(); ++id) {
    if (btf__add_type(trimmed.get(), kernel, btf__type_by_id(kernel, old_ids[id])) < 0)
      fail("cannot copy the kernel's types: {}", error_text(errno));
    each_reference(const_cast<btf_type*>(btf__type_by_id(trimmed.get(), id)),
                   [&](uint32_t& reference) { reference = keep(reference); });
  }
  uint32_t size = 0;
  const void* bytes = trimmed ? btf__raw_data(trimmed.get(), &size) : nullptr;
  if (bytes == nullptr) fail("cannot copy the kernel's types: {}", error_text(ENOMEM));
  return {static_cast<const char*>(bytes), size};
}

}  // namespace kerntop
