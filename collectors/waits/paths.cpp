#include "collectors/waits/paths.hpp"

namespace kerntop {
namespace {

constexpr size_t kMostSteps = 256;

KernelObject root_of(const KernelObject& mount) {
  return mount.member("mount.mnt").follow("vfsmount.mnt_root");
}

std::string spell_path(KernelObject dentry, KernelObject mount) {
  std::string path;
  for (size_t step = 0; dentry && step < kMostSteps && path.size() < PATH_BYTES; ++step) {
    if (dentry == root_of(mount)) {
      const KernelObject parent = mount.follow("mount.mnt_parent");
      if (parent == mount) return path.empty() ? "/" : path;
      dentry = mount.follow("mount.mnt_mountpoint");
      mount = parent;
      continue;
    }
    const std::string name = dentry.member("dentry.d_name").follow("qstr.name").text();
    const KernelObject parent = dentry.follow("dentry.d_parent");
    if (parent == dentry) return name == "/" && !path.empty() ? path : name + path;
    path.insert(0, "/" + name);
    dentry = parent;
  }
  return "[cut]" + path;
}

// Newer kernels keep a superblock's mounts in a chain, not a list.
std::vector<KernelObject> mounts_of(const KernelObject& super_block) {
  KernelMemory& memory = super_block.memory();
  if (memory.has("mount.mnt_instance"))
    return memory.list(super_block.member("super_block.s_mounts"), "mount.mnt_instance");
  std::vector<KernelObject> mounts;
  for (KernelObject mount = super_block.follow("super_block.s_mounts"); mount && mounts.size() < kMostSteps;
       mount = mount.follow("mount.mnt_next_for_sb"))
    mounts.push_back(mount);
  return mounts;
}

// A mount of the whole file system is better than a bind mount of a part.
KernelObject best_mount(const KernelObject& super_block, const KernelObject& task) {
  const KernelObject own_namespace = task.follow("task_struct.nsproxy").follow("nsproxy.mnt_ns");
  const KernelObject root = super_block.follow("super_block.s_root");
  KernelObject best = super_block.memory().at(0);
  int best_score = -1;
  for (const KernelObject& mount : mounts_of(super_block)) {
    const int score =
        (root_of(mount) == root ? 2 : 0) + (mount.follow("mount.mnt_ns") == own_namespace ? 1 : 0);
    if (score > best_score) best = mount;
    best_score = std::max(score, best_score);
    if (score == 3) break;
  }
  return best;
}

}  // namespace

std::string path_of_file(const KernelObject& file) { return spell(file.member("file.f_path")); }

bool is_super_block(const KernelObject& guess, uint64_t any_task) {
  const KernelObject root = guess.follow("super_block.s_root");
  return guess.memory().is_ordinary(root.address(), any_task) && root.follow("dentry.d_sb") == guess;
}

std::string spell(const KernelObject& path) {
  return spell_path(path.follow("path.dentry"), path.follow("path.mnt").container("mount.mnt"));
}

std::string mount_point(const KernelObject& super_block, const KernelObject& task) {
  const KernelObject mount = best_mount(super_block, task);
  return mount ? spell_path(root_of(mount), mount) : super_block.member("super_block.s_id").text();
}

std::string mount_source(const KernelObject& super_block) {
  const std::vector<KernelObject> mounts = mounts_of(super_block);
  return mounts.empty() ? "" : mounts[0].follow("mount.mnt_devname").text();
}

std::string path_of_inode(const KernelObject& inode, const KernelObject& task) {
  const KernelObject alias = inode.follow("inode.i_dentry");
  const KernelObject dentry = alias.memory().has("dentry.d_alias") ? alias.container("dentry.d_alias")
                                                                   : alias.container("dentry.d_u");
  if (!dentry || dentry.follow("dentry.d_inode") != inode) return {};
  return spell_path(dentry, best_mount(inode.follow("inode.i_sb"), task));
}

}  // namespace kerntop
