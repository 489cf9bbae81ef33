#pragma once

#include <elf.h>

#include "collectors/userspace/process/process.hpp"

namespace kerntop {

// The dynamic symbols of one loaded object, which stripping leaves. It reads only the few bytes that a
// look-up needs.
class Exports {
 public:
  // `first` maps the beginning of the file. Throws Failure.
  Exports(Process& process, const Mapping& first);

  // Its address in the process, or 0. Throws Failure.
  uint64_t find(std::string_view name);
  // The bytes that follow the first `marker` in its constants, up to `most`; empty if there is none.
  std::string text_after(std::string_view marker, size_t most);
  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  [[nodiscard]] uint64_t offset_of(uint64_t address) const;

  Memory& file_;
  std::string path_;
  std::vector<Elf64_Phdr> segments_;
  uint64_t bias_ = 0;
  // Offsets in the file.
  uint64_t hashes_ = 0;
  uint64_t symbols_ = 0;
  uint64_t names_ = 0;
};

// The first loaded object that exports the symbol, among those whose file's name has one of `parts` in it; or
// nothing.
std::optional<Exports> object_with(Process& process, std::initializer_list<std::string_view> parts,
                                   std::string_view symbol);

}  // namespace kerntop
