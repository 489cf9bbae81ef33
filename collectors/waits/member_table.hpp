#pragma once

#include <unordered_set>

#include "collectors/loading/kernel_btf.hpp"
#include "collectors/waits/wait_source.hpp"

namespace kerntop {

// Where the running kernel keeps the members of the structures that waits are made of.
class MemberTable {
 public:
  // `types` names structures and enumerations, apart by spaces. One that may be in a module is "MODULE:NAME".
  MemberTable(const KernelBtf& btf, std::string_view types);

  [[nodiscard]] const FlatMap<Member>& all() const { return members_; }
  // Reads the types again if a module that has some of them has been loaded since.
  void notice_modules();

 private:
  void load();
  void add_types(const btf* types, uint32_t first_id);

  const KernelBtf& btf_;
  std::unordered_set<uint64_t> wanted_;                         // hashes of names
  std::vector<std::pair<std::string, uint64_t>> module_types_;  // a module, and one of those
  FlatMap<Member> members_;
  std::vector<std::string> absent_modules_;
};

}  // namespace kerntop
