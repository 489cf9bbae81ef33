#include "collectors/tasks/kernel_threads.hpp"

#include <algorithm>

namespace kerntop {

Employer employer_of(const Label& process) {
  // A program may call itself anything, but only kernel threads are children of kthreadd.
  constexpr int64_t kKthreadd = 2;
  const auto* parent = process.field<int64_t>("ppid");
  if (parent == nullptr || *parent != kKthreadd) return Employer::itself;
  const auto is_one_of = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return process.name.starts_with(prefix); });
  };
  if (is_one_of({"kswapd", "kcompactd"})) return Employer::memory_users;
  return is_one_of({"kworker/", "jbd2/", "xfsaild/", "btrfs-transacti", "f2fs_ckpt", "f2fs_flush", "loop"})
             ? Employer::writers
             : Employer::itself;
}

}  // namespace kerntop
