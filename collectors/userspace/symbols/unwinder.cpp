#include "collectors/userspace/symbols/unwinder.hpp"

#include <algorithm>

#include "collectors/userspace/symbols/call_sites.hpp"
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
  std::vector<uint64_t> unwind(const Registers& registers, Memory& memory) {
    registers_ = registers;
    memory_ = &memory;
    addresses_.clear();
    if (registers.sp != 0) {
      dwfl_getthread_frames(objects_.session(), kAnyId, visit_frame, this);
    } else if (objects_.mappings().find_code(registers.pc) != nullptr) {
      addresses_.push_back(registers.pc);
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
    Registers registers = self.registers_;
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
  Registers registers_;
  Memory* memory_ = nullptr;
  std::vector<uint64_t> addresses_;
};

// Finds the program's frames above those of a library that has neither call frame information nor frame
// pointers, as musl has not. The stack is searched for the return address into the program. Earlier calls
// have left theirs there too, so one is believed only if the whole chain of callers bears it out.
class CallerSearch {
 public:
  CallerSearch(LoadedObjects& objects, Unwinder& unwinder, Memory& code, Memory& stack)
      : objects_(objects), unwinder_(unwinder), code_(code), stack_(stack) {}

  // The whole walk, with the library's innermost and outermost functions; or nothing.
  std::vector<uint64_t> find(const Registers& registers) {
    // The library's frames, when it waits, are far smaller.
    constexpr size_t kSearchedWords = 512;
    // It may have saved the program's frame pointer in any of its words, or have left it alone.
    std::vector<uint64_t> frame_pointers{registers.numbered[kFramePointer]};
    for (size_t index = 0; index < kSearchedWords; ++index) {
      const uint64_t slot = registers.sp + index * sizeof(uint64_t);
      const std::optional<uint64_t> word = stack_.try_get<uint64_t>(slot);
      if (!word) break;
      if (*word > slot && *word - slot < kLargestFrameBytes) frame_pointers.push_back(*word);
      const std::optional<CallSite> call =
          objects_.has_frame_info(*word - 1) ? call_before(code_, *word) : std::nullopt;
      if (!call || !objects_.lacks_frame_info(call->target)) continue;
      for (const uint64_t frame_pointer : frame_pointers) {
        std::vector<uint64_t> walk = walk_from(*word, slot, frame_pointer);
        if (walk.empty()) continue;
        walk.insert(walk.begin(), {registers.pc, call->target});
        return walk;
      }
    }
    return {};
  }

 private:
  static constexpr size_t kFramePointer = 6;
  static constexpr size_t kStackPointer = 7;
  static constexpr uint64_t kLargestFrameBytes = 64 << 10U;

  // A true chain ends where the library has called the program through a pointer, as it calls main() and a
  // thread's function. A stale one runs into rubbish, into the library's own calls, or into the true call.
  std::vector<uint64_t> walk_from(uint64_t return_address, uint64_t slot, uint64_t frame_pointer) {
    Registers caller{.pc = return_address - 1, .sp = slot + sizeof(uint64_t)};
    caller.numbered[kStackPointer] = caller.sp;
    caller.numbered[kFramePointer] = frame_pointer;
    std::vector<uint64_t> walk = unwinder_.unwind(caller, stack_);
    for (size_t index = 1; index < walk.size(); ++index) {
      const std::optional<CallSite> call = call_before(code_, walk[index] + 1);
      if (!call || objects_.lacks_frame_info(call->target)) return {};
      if (objects_.has_frame_info(walk[index])) continue;
      walk.resize(call->target == 0 ? index + 1 : 0);
      return walk;
    }
    if (walk.size() < kMostUserFrames) walk.clear();
    return walk;
  }

  LoadedObjects& objects_;
  Unwinder& unwinder_;
  Memory& code_;
  Memory& stack_;
};

std::vector<uint64_t> walk_stack(const UserStack& stack, Process& process, LoadedObjects& objects,
                                 Unwinder& unwinder) {
  const ByteRuns copied{{stack.registers.sp, stack.bytes}};
  CopiedMemory copy(copied);
  Memory& memory = stack.tid == 0 ? copy : process.memory();
  std::vector<uint64_t> walk;
  if (kOwnMachine == Machine::x86_64 && stack.registers.sp != 0 &&
      objects.lacks_frame_info(stack.registers.pc))
    walk = CallerSearch(objects, unwinder, process.memory(), memory).find(stack.registers);
  return walk.empty() ? unwinder.unwind(stack.registers, memory) : walk;
}

}  // namespace

NameAnswer unwind_and_name(const NameRequest& request, Process& process) {
  LoadedObjects objects(process);
  Unwinder unwinder(objects);
  std::vector<std::vector<uint64_t>> walks;
  AddressFrames functions;
  for (const UserStack& stack : request.stacks) {
    walks.push_back(walk_stack(stack, process, objects, unwinder));
    for (const uint64_t address : walks.back()) functions[address];
  }
  objects.name_functions(functions);
  AddressNames variables;
  for (const uint64_t address : request.variables) variables[address];
  objects.name_variables(variables);

  NameAnswer answer;
  for (const std::vector<uint64_t>& walk : walks) {
    UserFrames& frames = answer.stacks.emplace_back();
    for (const uint64_t address : walk) std::ranges::copy(functions[address], std::back_inserter(frames));
    // A search gives the library's innermost and outermost functions, which may be one.
    if (frames.size() > 1 && frames[0] == frames[1] && objects.lacks_frame_info(walk[0]))
      frames.erase(frames.begin());
    // Above this, a Go thread's frame pointers lead into a goroutine that it no longer runs.
    if (const auto last = std::ranges::find(frames, "runtime.mcall"); last != frames.end())
      frames.erase(last + 1, frames.end());
    frames.resize(std::min(frames.size(), kMostUserFrames));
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
