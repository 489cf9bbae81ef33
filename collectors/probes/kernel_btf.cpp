#include "collectors/probes/kernel_btf.hpp"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include "base/failure.hpp"
#include "base/handles.hpp"

namespace kerntop {
namespace {

using Btf = Owned<btf, btf__free>;

std::optional<int32_t> offset_of(const btf* types, const char* structure, std::string_view field) {
  const int32_t id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
  if (id < 0) return std::nullopt;
  const btf_type* type = btf__type_by_id(types, static_cast<uint32_t>(id));
  for (uint32_t index = 0; index < btf_vlen(type); ++index) {
    if (btf__name_by_offset(types, btf_members(type)[index].name_off) == field) {
      return static_cast<int32_t>(btf_member_bit_offset(type, index) / 8);
    }
  }
  return std::nullopt;
}

btrfs_layout find_btrfs_layout(btf* kernel) {
  constexpr const char* kModule = "/sys/kernel/btf/btrfs";
  const Btf module(access(kModule, R_OK) == 0 ? btf__parse_raw_split(kModule, kernel) : nullptr);
  const btf* types = module ? module.get() : kernel;
  const auto root = offset_of(types, "btrfs_inode", "root");
  if (!root) return {};
  const auto inode = offset_of(types, "btrfs_inode", "vfs_inode");
  const auto device = offset_of(types, "btrfs_root", "anon_dev");
  return inode && device ? btrfs_layout{*root - *inode, *device} : btrfs_layout{};
}

}  // namespace

KernelBtf::KernelBtf(bool with_lock_functions) {
  constexpr const char* kPath = "/sys/kernel/btf/vmlinux";
  const Btf kernel(access(kPath, R_OK) == 0 ? btf__parse_raw(kPath) : nullptr);
  if (!kernel && errno != ENOENT) fail("cannot read the kernel's BTF in {}: {}", kPath, error_text(errno));
  if (!kernel) fail("this kernel has no BTF in {} (it needs CONFIG_DEBUG_INFO_BTF, and /sys mounted)", kPath);

  constexpr std::string_view kTracepoint = "btf_trace_";
  for (uint32_t id = 1; id < btf__type_cnt(kernel.get()); ++id) {
    const btf_type* type = btf__type_by_id(kernel.get(), id);
    if (!btf_is_typedef(type) && !(with_lock_functions && btf_is_func(type))) continue;
    const std::string_view name = btf__name_by_offset(kernel.get(), type->name_off);
    if (name.starts_with(kTracepoint))
      hooks_.insert(fmt::format("tp_btf/{}", name.substr(kTracepoint.size())));
    if (name == "btf_trace_sched_switch") {
      const btf_type* prototype =
          btf__type_by_id(kernel.get(), btf__type_by_id(kernel.get(), type->type)->type);
      switch_has_state_ = btf_vlen(prototype) >= 5;
    }
    if (name.starts_with("mutex_") || name.starts_with("down_") || name.starts_with("up_") ||
        name.starts_with("_raw_")) {
      hooks_.insert({fmt::format("fentry/{}", name), fmt::format("fexit/{}", name)});
    }
  }
  btrfs_ = find_btrfs_layout(kernel.get());
}

void KernelBtf::skip_missing_hooks(bpf_object* object) const {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object) {
    const std::string section = bpf_program__section_name(program);
    const bool names_a_hook =
        section.starts_with("tp_btf/") || section.starts_with("fentry/") || section.starts_with("fexit/");
    if (names_a_hook && !hooks_.contains(section)) bpf_program__set_autoload(program, false);
  }
}

}  // namespace kerntop
