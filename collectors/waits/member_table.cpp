#include "collectors/waits/member_table.hpp"

#include <bpf/btf.h>
#include <unistd.h>

#include <sstream>

#include "base/handles.hpp"

namespace kerntop {
namespace {

using Btf = Owned<btf, btf__free>;

// The members of an unnamed member count as those of the structure around it. Those of a member whose type
// has no name go by both names, as in "tty_struct.flow.stopped".
void add_members(const btf* types, const btf_type* outermost, const std::string& outermost_prefix,
                 FlatMap<Member>& into) {
  std::vector<std::tuple<const btf_type*, uint32_t, std::string>> pending{{outermost, 0, outermost_prefix}};
  while (!pending.empty()) {
    const auto [type, base, prefix] = pending.back();
    pending.pop_back();
    for (uint32_t index = 0; btf_is_composite(type) && index < btf_vlen(type); ++index) {
      const btf_member& member = btf_members(type)[index];
      const uint32_t offset = base + btf_member_bit_offset(type, index) / 8;
      const std::string name = prefix + btf__name_by_offset(types, member.name_off);
      const bool has_name = name != prefix;
      if (has_name)
        into[hash_text(name)] = {offset, static_cast<uint32_t>(btf__resolve_size(types, member.type))};
      const int inner_id = btf__resolve_type(types, member.type);
      const btf_type* inner =
          inner_id > 0 ? btf__type_by_id(types, static_cast<uint32_t>(inner_id)) : nullptr;
      if (inner != nullptr && (!has_name || inner->name_off == 0))
        pending.emplace_back(inner, offset, has_name ? name + "." : name);
    }
  }
}

}  // namespace

MemberTable::MemberTable(const KernelBtf& btf, std::string_view types) : btf_(btf) {
  std::istringstream names{std::string(types)};
  for (std::string name; names >> name;) {
    const size_t colon = name.find(':');
    const uint64_t hash = hash_text(name.substr(colon + 1));
    wanted_.insert(hash);
    if (colon != std::string::npos) module_types_.emplace_back(name.substr(0, colon), hash);
  }
  load();
}

void MemberTable::add_types(const btf* types, uint32_t first_id) {
  for (uint32_t id = first_id; id < btf__type_cnt(types); ++id) {
    const btf_type* type = btf__type_by_id(types, id);
    if (!btf_is_struct(type) && !btf_is_enum(type)) continue;
    const char* name = btf__name_by_offset(types, type->name_off);
    const uint64_t hash = hash_text(name);
    if (!wanted_.contains(hash) || members_.find(hash) != nullptr) continue;
    members_[hash] = {0, type->size};
    if (btf_is_struct(type)) {
      add_members(types, type, std::string(name) + ".", members_);
      continue;
    }
    for (const struct btf_enum& constant : std::span(btf_enum(type), btf_vlen(type)))
      members_[hash_text(btf__name_by_offset(types, constant.name_off))] = {
          static_cast<uint32_t>(constant.val), 0};
  }
}

void MemberTable::load() {
  const std::shared_ptr<btf> kernel = btf_.types();
  add_types(kernel.get(), 1);
  for (const auto& [name, earlier_name] : {std::pair{"task_struct.__state", "task_struct.state"},
                                           {"rt_mutex_base.owner", "rt_mutex.owner"},
                                           {"wait_page_queue.folio", "wait_page_queue.page"}}) {
    const Member* earlier = members_.find(hash_text(earlier_name));
    if (earlier != nullptr && members_.find(hash_text(name)) == nullptr)
      members_[hash_text(name)] = Member(*earlier);
  }
  absent_modules_.clear();
  std::unordered_set<std::string> tried;
  for (const auto& [module, hash] : module_types_) {
    if (members_.find(hash) != nullptr || !tried.insert(module).second) continue;
    const std::string path = "/sys/kernel/btf/" + module;
    if (access(path.c_str(), R_OK) != 0) {
      absent_modules_.push_back(path);
    } else if (const Btf types{btf__parse_raw_split(path.c_str(), kernel.get())}) {
      add_types(types.get(), btf__type_cnt(kernel.get()));
    }
  }
}

void MemberTable::notice_modules() {
  if (std::any_of(absent_modules_.begin(), absent_modules_.end(),
                  [](const std::string& path) { return access(path.c_str(), R_OK) == 0; }))
    load();
}

}  // namespace kerntop
