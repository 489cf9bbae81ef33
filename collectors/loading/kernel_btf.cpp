#include "collectors/loading/kernel_btf.hpp"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <unistd.h>

#include <algorithm>
#include <span>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "collectors/loading/hook_sections.hpp"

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

// The kernel's own list of the functions that programs may call.
bool has_helper(const btf* kernel, int32_t list_id, std::string_view name) {
  if (list_id <= 0) return false;
  const btf_type* list = btf__type_by_id(kernel, static_cast<uint32_t>(list_id));
  return std::ranges::any_of(std::span(btf_enum(list), btf_vlen(list)), [&](const struct btf_enum& each) {
    return btf__name_by_offset(kernel, each.name_off) == "BPF_FUNC_" + std::string(name);
  });
}

}  // namespace

KernelBtf::KernelBtf(bool with_lock_functions) {
  const std::shared_ptr<btf> kernel = types();
  const int32_t helpers = btf__find_by_name_kind(kernel.get(), "bpf_func_id", BTF_KIND_ENUM);
  const auto has = [&](std::string_view helper) { return has_helper(kernel.get(), helpers, helper); };
  for (const auto& [helper, feature, version] :
       {std::tuple{"seq_write", "BPF task iterators", "5.8"},
        {"ringbuf_output", "BPF ring buffers", "5.8"},
        {"get_task_stack", "the BPF helper for a task's stack", "5.9"}}) {
    if (!has(helper)) fail("this kernel lacks {}, which Linux {} was the first to have", feature, version);
  }
  needs_basic_build_ = !std::ranges::all_of(
      std::array{"task_storage_get", "get_current_task_btf", "task_pt_regs", "find_vma", "loop"}, has);
  for (uint32_t id = 1, count = btf__type_cnt(kernel.get()); id < count; ++id) {
    note_hook(kernel.get(), id, with_lock_functions);
    trimmer_.note(kernel.get(), id);
  }
  btrfs_ = find_btrfs_layout(kernel.get());
}

void KernelBtf::note_hook(const btf* kernel, uint32_t id, bool with_lock_functions) {
  constexpr std::string_view kTracepoint = "btf_trace_";
  constexpr std::string_view kIterator = "bpf_iter_";
  const btf_type* type = btf__type_by_id(kernel, id);
  if (!btf_is_typedef(type) && !btf_is_func(type)) return;
  const char* text = btf__name_by_offset(kernel, type->name_off);
  // Nearly all of the kernel's many functions are passed over here.
  if (*text != 'b' && !with_lock_functions) return;
  const std::string_view name = text;
  if (btf_is_typedef(type)) {
    if (!name.starts_with(kTracepoint)) return;
    const btf_type* prototype = btf__type_by_id(kernel, btf__type_by_id(kernel, type->type)->type);
    hooks_[fmt::format("tp_btf/{}", name.substr(kTracepoint.size()))] = {id, btf_vlen(prototype) - 1};
  } else if (name.starts_with(kIterator)) {
    hooks_[fmt::format("iter/{}", name.substr(kIterator.size()))] = {id};
  } else if (name == "bpf_rdonly_cast") {
    hook_sections::set_cast_function(id);
    word_type_ =
        static_cast<uint32_t>(std::max(btf__find_by_name_kind(kernel, "timespec64", BTF_KIND_STRUCT), 0));
  } else if (with_lock_functions &&
             (name.starts_with("mutex_") || name.starts_with("down_") || name.starts_with("up_") ||
              name.starts_with("_raw_") || name.starts_with("rt_"))) {
    hooks_.insert({{fmt::format("fentry/{}", name), {}}, {fmt::format("fexit/{}", name), {}}});
  }
}

int KernelBtf::arguments_of(const std::string& tracepoint) const {
  const auto found = hooks_.find("tp_btf/" + tracepoint);
  return found != hooks_.end() ? found->second.arguments : 0;
}

std::shared_ptr<btf> KernelBtf::types() const {
  constexpr const char* kPath = "/sys/kernel/btf/vmlinux";
  const std::lock_guard lock(mutex_);
  if (types_) return types_;
  Btf read(access(kPath, R_OK) == 0 ? btf__parse_raw(kPath) : nullptr);
  if (!read && errno != ENOENT) fail("cannot read the kernel's BTF in {}: {}", kPath, error_text(errno));
  if (!read) {
    fail(
        "this kernel has no BTF in {} (it needs Linux 5.4 or later with CONFIG_DEBUG_INFO_BTF, and /sys "
        "mounted)",
        kPath);
  }
  return types_ = std::move(read);
}

void KernelBtf::release_types() const {
  const std::lock_guard lock(mutex_);
  types_.reset();
}

void KernelBtf::find_hooks(bpf_object* object) const {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object) {
    const std::string section = bpf_program__section_name(program);
    if (const auto hook = hooks_.find(section); hook == hooks_.end()) {
      if (section.starts_with("tp_btf/") || section.starts_with("fentry/") || section.starts_with("fexit/"))
        bpf_program__set_autoload(program, false);
    } else if (hook->second.type_id != 0) {
      hook_sections::set_hook_type(program, hook->second.type_id);
    }
  }
}

std::string KernelBtf::types_for(const bpf_object* object) const {
  return trimmer_.trim(types().get(), bpf_object__btf(object));
}

}  // namespace kerntop
