#pragma once

#include <elfutils/libdwfl.h>

#include <list>

#include "collectors/userspace/process/process.hpp"
#include "collectors/userspace/symbols/go_program.hpp"
#include "collectors/userspace/symbols/inlined.hpp"
#include "collectors/userspace/symbols/symbol_names.hpp"

namespace kerntop {

// The programs and libraries of one process, each opened when an address first leads to it.
// It parses other users' files, so it belongs in a confined parser.
class LoadedObjects {
 public:
  explicit LoadedObjects(Process& process);
  LoadedObjects(const LoadedObjects&) = delete;
  LoadedObjects& operator=(const LoadedObjects&) = delete;
  ~LoadedObjects() = default;

  [[nodiscard]] Dwfl* session() const { return dwfl_.get(); }
  [[nodiscard]] const Mappings& mappings() const { return mappings_; }
  // Makes the object whose code this is known to the session. Null if it is no ELF file that can be read.
  Dwfl_Module* load(const Mapping& code);
  // Whether the address is in compiled code that has neither call frame information nor, as Go's has, a
  // promise of frame pointers.
  bool lacks_frame_info(uint64_t address);
  bool has_frame_info(uint64_t address);

  // Each address must be in code, and gets a name: at worst OBJECT+0xOFFSET.
  void name_functions(AddressFrames& frames);
  void name_variables(AddressNames& names);

 private:
  struct Object {
    LoadedObjects* owner;
    const Mapping* origin;  // one that is of the file
    Fd file;
    Owned<Elf, elf_end> elf;  // until the session takes it
    Fd debug_file;
    std::unique_ptr<GoProgram> go;
  };

  static int give_elf(Dwfl_Module* module, void** object, const char* name, Dwarf_Addr base, char** path,
                      Elf** elf);
  static int give_debug_file(Dwfl_Module* module, void** object, const char* name, Dwarf_Addr base,
                             const char* path, const char* link, GElf_Word checksum, char** debug_path);
  static Object& object_of(Dwfl_Module* module);
  Fd find_debug_file(const Object& object, FileRequest::Kind kind, const std::string& name,
                     const std::function<bool(const Fd&)>& fits);
  Dwfl_Module* report(const Mapping& code, const Mapping& origin);
  void name_in_module(Dwfl_Module* module, AddressFrames& frames);
  void name_generated_code(AddressFrames& frames);

  Process& process_;
  const Mappings& mappings_;
  std::string vdso_;
  std::list<Object> objects_;
  std::map<uint64_t, Dwfl_Module*> modules_;  // by their mappings' starts
  Dwfl_Callbacks callbacks_{.find_elf = give_elf, .find_debuginfo = give_debug_file};
  Owned<Dwfl, dwfl_end> dwfl_;
};

// The image that the kernel maps into every 64-bit process, or empty.
std::string own_vdso();

}  // namespace kerntop
