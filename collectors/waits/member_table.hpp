#pragma once

#include "collectors/loading/kernel_btf.hpp"
#include "model/builder.hpp"

namespace kerntop {

// Where the running kernel keeps the members of the structures that waits are made of. They are asked for as
// "file.f_inode", and the structure itself as "file". A page flag, such as "PG_locked", has its bit for an
// offset.
class MemberTable {
 public:
  struct Member {
    uint32_t offset = 0;
    uint32_t size = 0;
  };

  explicit MemberTable(const KernelBtf& btf) : btf_(btf) { load(); }

  // Null if this kernel has no such member.
  const Member* find(Id name) { return members_.find(name.hash); }
  // Reads the types again if a module that has some of them has been loaded since.
  void notice_modules();

 private:
  void load();

  const KernelBtf& btf_;
  FlatMap<Member> members_;
  std::vector<std::string> absent_modules_;
};

}  // namespace kerntop
