#include "collectors/waits/member_table.hpp"

#include <bpf/btf.h>
#include <unistd.h>

#include <unordered_set>

#include "base/handles.hpp"

namespace kerntop {
namespace {

using Btf = Owned<btf, btf__free>;

bool is_of_interest(std::string_view structure) {
  // clang-format off
  static const std::unordered_set<std::string_view> kStructures{
      "address_space", "bdev_inode", "block_device", "buffer_head", "cpu_context", "dentry", "device", "fdtable",
      "file", "file_lock", "file_lock_core", "files_struct", "fuse_chan", "fuse_conn", "fuse_dev", "fuse_mount",
      "fuse_req", "hd_struct", "idr", "inet_connection_sock", "inode", "journal_s", "kobject", "mm_struct", "mount", "mutex", "nsproxy", "page",
      "path", "percpu_rw_semaphore", "pid", "pid_namespace", "pipe_buffer", "pipe_inode_info", "poll_table_entry",
      "poll_wqueues", "qstr", "request_sock", "request_sock_queue", "rt_mutex", "rt_mutex_base",
      "rt_mutex_waiter", "rw_semaphore", "rwbase_rt", "sb_writers", "semaphore", "signal_struct", "sk_buff", "sk_buff_head", "sock", "sock_common",
      "socket", "socket_wq", "super_block", "task_struct", "tcp_sock", "thread_struct", "transaction_s",
      "unix_address", "unix_sock",
      "upid", "vfsmount", "wait_bit_queue_entry", "wait_page_queue", "wait_queue_entry", "wait_queue_head",
      "xa_node", "xarray"};
  // clang-format on
  return kStructures.contains(structure);
}

// The members of an unnamed union or structure count as those of the one around it.
void add_members(const btf* types, const btf_type* outermost, const std::string& prefix,
                 FlatMap<MemberTable::Member>& into) {
  std::vector<std::pair<const btf_type*, uint32_t>> pending{{outermost, 0}};
  while (!pending.empty()) {
    const auto [type, base] = pending.back();
    pending.pop_back();
    for (uint32_t index = 0; btf_is_composite(type) && index < btf_vlen(type); ++index) {
      const btf_member& member = btf_members(type)[index];
      const uint32_t offset = base + btf_member_bit_offset(type, index) / 8;
      const char* name = btf__name_by_offset(types, member.name_off);
      if (*name != '\0') {
        into[hash_text(prefix + name)] = {offset,
                                          static_cast<uint32_t>(btf__resolve_size(types, member.type))};
      } else if (const int inner = btf__resolve_type(types, member.type); inner > 0) {
        pending.emplace_back(btf__type_by_id(types, static_cast<uint32_t>(inner)), offset);
      }
    }
  }
}

void add_structures(const btf* types, uint32_t first_id, FlatMap<MemberTable::Member>& into) {
  for (uint32_t id = first_id; id < btf__type_cnt(types); ++id) {
    const btf_type* type = btf__type_by_id(types, id);
    if (btf_is_enum(type) && std::string_view(btf__name_by_offset(types, type->name_off)) == "pageflags") {
      for (const struct btf_enum& bit : std::span(btf_enum(type), btf_vlen(type)))
        into[hash_text(btf__name_by_offset(types, bit.name_off))] = {static_cast<uint32_t>(bit.val), 0};
    }
    if (!btf_is_struct(type)) continue;
    const char* name = btf__name_by_offset(types, type->name_off);
    if (!is_of_interest(name) || into.find(hash_text(name)) != nullptr) continue;
    into[hash_text(name)] = {0, type->size};
    add_members(types, type, std::string(name) + ".", into);
  }
}

}  // namespace

void MemberTable::load() {
  const std::shared_ptr<btf> kernel = btf_.types();
  add_structures(kernel.get(), 1, members_);
  for (const auto& [name, earlier_name] : {std::pair{"task_struct.__state", "task_struct.state"},
                                           {"rt_mutex_base.owner", "rt_mutex.owner"},
                                           {"wait_page_queue.folio", "wait_page_queue.page"}}) {
    const Member* earlier = members_.find(hash_text(earlier_name));
    if (earlier != nullptr && members_.find(hash_text(name)) == nullptr)
      members_[hash_text(name)] = Member(*earlier);
  }
  absent_modules_.clear();
  for (const auto& [module, structure] :
       {std::pair{"fuse", "fuse_req"}, {"jbd2", "journal_s"}, {"unix", "unix_sock"}}) {
    if (members_.find(hash_text(structure)) != nullptr) continue;
    const std::string path = std::string("/sys/kernel/btf/") + module;
    if (access(path.c_str(), R_OK) != 0) {
      absent_modules_.push_back(path);
    } else if (const Btf types{btf__parse_raw_split(path.c_str(), kernel.get())}) {
      add_structures(types.get(), btf__type_cnt(kernel.get()), members_);
    }
  }
}

void MemberTable::notice_modules() {
  if (std::any_of(absent_modules_.begin(), absent_modules_.end(),
                  [](const std::string& path) { return access(path.c_str(), R_OK) == 0; }))
    load();
}

}  // namespace kerntop
