#include "findings/lock_words.hpp"

#include <fmt/core.h>

namespace kerntop {
namespace {

struct Contention {
  LabelPtr lock;
  LabelPtr stack;
};

bool is_spun_on(const Label& lock) {
  return lock.text("type") == "spinlock" || lock.text("type") == "rwlock";
}

// The victim's longest waits in `locks` that fit the share.
std::optional<Contention> contention_of(const Frame& frame, const Loss& loss, const Share& share,
                                        bool spinning) {
  std::optional<View> view = view_of(frame, tabs::kLocks, Filter::of_process(loss.victim), {"lock", "stack"});
  if (!view) return std::nullopt;
  for (View::Rows locks = view->children(View::kRoot); !locks.empty(); ++locks.first) {
    const LabelPtr& lock = view->shared_label(locks.first);
    // A mutex is spun on too, for as long as its holder runs.
    if (!is_named(*lock) || (!spinning && is_spun_on(*lock))) continue;
    for (View::Rows stacks = view->children(locks.first); !stacks.empty(); ++stacks.first) {
      const LabelPtr& stack = view->shared_label(stacks.first);
      if (!is_named(*share.lock_site) || stack->name == share.lock_site->name) return Contention{lock, stack};
    }
  }
  return std::nullopt;
}

// Whether the stack is that of a look into another process, as ps takes.
bool looks_into_another(const Label& stack) {
  return std::ranges::any_of(stack.texts("frames"), [](const std::string& frame) {
    return frame.starts_with("proc_") || frame.starts_with("process_vm_") || frame.starts_with("seq_read") ||
           frame.starts_with("pagemap_") || frame.find("access_remote_vm") != std::string::npos;
  });
}

// `locks` has only an inode's number. Empty unless exactly one file of the two processes has it.
std::string path_of_inode(const Frame& frame, const std::string& inode, const Filter& users) {
  std::string path;
  for (const SnapshotPtr& tab : frame.tabs) {
    const auto files = tab->spec->dimension("file");
    for (const uint32_t fact : files ? users.select(*tab) : std::vector<uint32_t>()) {
      const Label& file = *tab->label(fact, files.value_or(0));
      if (file.text("inode") != inode) continue;
      if (!path.empty() && path != file.name) return {};
      path = file.name;
    }
  }
  return path;
}

}  // namespace

std::string kernel_lock_words(const Inquiry& inquiry, const Loss& loss, const Share& share, bool spinning) {
  const std::optional<Contention> found = contention_of(inquiry.frame, loss, share, spinning);
  if (!found) return is_named(*share.lock_site) ? "a kernel lock in " + share.lock_site->name : "";
  const Label& lock = *found->lock;
  const std::string place = found->stack->texts("frames").empty() ? "" : " in " + found->stack->name;
  if (lock.name == lock.text("address")) return fmt::format("a kernel {}{}", lock.text("type"), place);
  if (lock.name == "mmap_lock") {
    return looks_into_another(*found->stack)
               ? "the mmap_lock of a process that it inspects"
               : fmt::format("the mmap_lock of {} {}", loss.victim->name, loss.victim->pid);
  }
  if (const auto* cpu = lock.field<int64_t>("cpu")) return fmt::format("the {} of CPU {}", lock.name, *cpu);
  const std::string& inode = lock.text("inode");
  if (inode.empty()) return "the kernel's " + lock.name;
  const std::string path =
      path_of_inode(inquiry.frame, inode, {.pids = {loss.victim->pid, share.label->pid}});
  return fmt::format("the {} of {}", lock.name, path.empty() ? "inode " + inode + place : path);
}

}  // namespace kerntop
