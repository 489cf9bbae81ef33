#include "collectors/userspace/symbols/unwinder.hpp"

#include "base/bytes.hpp"
#include "collectors/userspace/symbols/loaded_objects.hpp"

namespace kerntop {
namespace {

// Walks stacks by the objects' call frame information, and by frame pointers where there is none.
class Unwinder {
 public:
  explicit Unwinder(LoadedObjects& objects) : objects_(objects) {
    // libdw learns the processor from an ELF header.
    std::memcpy(header_.e_ident, ELFMAG, SELFMAG);
    header_.e_ident[EI_CLASS] = ELFCLASS64;
    header_.e_ident[EI_DATA] = ELFDATA2LSB;
    header_.e_ident[EI_VERSION] = EV_CURRENT;
    header_.e_machine = kOwnMachine == Machine::arm64 ? EM_AARCH64 : EM_X86_64;
    machine_.reset(elf_memory(reinterpret_cast<char*>(&header_), sizeof header_));
    static constexpr Dwfl_Thread_Callbacks kCallbacks{.next_thread = no_next_thread,
                                                      .get_thread = the_thread,
                                                      .memory_read = read_word,
                                                      .set_initial_registers = set_registers};
    if (!dwfl_attach_state(objects.session(), machine_.get(), kAnyId, &kCallbacks, this))
      fail("libdw: {}", dwfl_errmsg(-1));
  }

  // An address in each frame's function, innermost first. All are in code.
  std::vector<uint64_t> unwind(const UserStack& stack, Memory& memory) {
    stack_ = &stack;
    memory_ = &memory;
    addresses_.clear();
    if (stack.registers.sp != 0) {
      dwfl_getthread_frames(objects_.session(), kAnyId, visit_frame, this);
    } else if (objects_.mappings().find_code(stack.registers.pc) != nullptr) {
      addresses_.push_back(stack.registers.pc);
    }
    return addresses_;
  }

 private:
  static constexpr pid_t kAnyId = 1;

  static pid_t no_next_thread(Dwfl* /*dwfl*/, void* /*self*/, void** /*thread*/) { return 0; }

  static bool the_thread(Dwfl* /*dwfl*/, pid_t /*tid*/, void* self, void** thread) {
    *thread = self;
    return true;
  }

  // arm64 may sign a return address in its upper bits, which this libdw leaves there.
  [[nodiscard]] uint64_t without_signature(uint64_t word) const {
    const uint64_t bare = word & ((uint64_t{1} << 48U) - 1);
    return kOwnMachine == Machine::arm64 && objects_.mappings().find_code(bare) != nullptr ? bare : word;
  }

  static bool read_word(Dwfl* /*dwfl*/, Dwarf_Addr address, Dwarf_Word* word, void* context) {
    const auto& self = *static_cast<Unwinder*>(context);
    const std::optional<uint64_t> found = self.memory_->try_get<uint64_t>(address);
    if (found) *word = self.without_signature(*found);
    return found.has_value();
  }

  static bool set_registers(Dwfl_Thread* thread, void* context) {
    const auto& self = *static_cast<Unwinder*>(context);
    Registers registers = self.stack_->registers;
    for (uint64_t& value : registers.numbered) value = self.without_signature(value);
    dwfl_thread_state_register_pc(thread, registers.pc);
    // On x86-64 the column for the return address follows the registers, and libdw wants it set.
    if (kOwnMachine == Machine::x86_64)
      registers.numbered[numbered_registers(Machine::x86_64)] = registers.pc;
    const unsigned count = kOwnMachine == Machine::x86_64 ? numbered_registers() + 1 : numbered_registers();
    return dwfl_thread_state_registers(thread, 0, count, registers.numbered.data());
  }

  static int visit_frame(Dwfl_Frame* frame, void* context) {
    auto& self = *static_cast<Unwinder*>(context);
    const Mappings& mappings = self.objects_.mappings();
    Dwarf_Addr pc = 0;
    if (!dwfl_frame_pc(frame, &pc, nullptr)) return DWARF_CB_ABORT;
    // Outside code, the walk has gone astray.
    const Mapping* code = mappings.find_code(pc);
    if (code == nullptr) return DWARF_CB_ABORT;
    // To tell whether the frame was interrupted, libdw unwinds it, and must have its object by then.
    self.objects_.load(*code);
    bool interrupted = false;
    dwfl_frame_pc(frame, &pc, &interrupted);
    // A return address may be just past the end of its function.
    self.addresses_.push_back(interrupted || pc == code->start ? pc : pc - 1);
    return self.addresses_.size() < kMostUserFrames ? DWARF_CB_OK : DWARF_CB_ABORT;
  }

  LoadedObjects& objects_;
  Elf64_Ehdr header_{};
  Owned<Elf, elf_end> machine_;
  const UserStack* stack_ = nullptr;
  Memory* memory_ = nullptr;
  std::vector<uint64_t> addresses_;
};

}  // namespace

NameAnswer unwind_and_name(const NameRequest& request, Process& process) {
  LoadedObjects objects(process);
  Unwinder unwinder(objects);
  std::vector<std::vector<uint64_t>> walks;
  AddressNames functions;
  for (const UserStack& stack : request.stacks) {
    const ByteRuns copied{{stack.registers.sp, stack.bytes}};
    CopiedMemory copy(copied);
    walks.push_back(unwinder.unwind(stack, stack.tid == 0 ? copy : process.memory()));
    for (const uint64_t address : walks.back()) functions[address];
  }
  objects.name_functions(functions);
  AddressNames variables;
  for (const uint64_t address : request.variables) variables[address];
  objects.name_variables(variables);

  NameAnswer answer;
  for (const std::vector<uint64_t>& walk : walks) {
    UserFrames& frames = answer.stacks.emplace_back();
    for (const uint64_t address : walk) frames.push_back(functions[address].substr(0, kLongestSymbol + 1));
  }
  for (const uint64_t address : request.variables) answer.variables.push_back(variables[address]);
  return answer;
}

std::string parse_names(std::string_view request, const OpenProcess& open_process) {
  const NameRequest names = decode_name_request(request);
  const std::unique_ptr<Process> process = open_process(names.pid);
  return process ? encode_name_answer(unwind_and_name(names, *process)) : "";
}

}  // namespace kerntop
