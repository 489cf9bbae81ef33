#include "collectors/userspace/runtimes/hotspot/layout.hpp"

#include "collectors/userspace/runtimes/cached_memory.hpp"
#include "collectors/userspace/runtimes/exports.hpp"

namespace kerntop::hotspot {
namespace {

// The table gives places, not meanings, and what an owner is has changed between these.
constexpr std::array kVersions{17, 21, 25};

// The JVM's own description of its structures.
class Description {
 public:
  Description(Memory& memory, Exports& library) : memory_(memory), library_(library) {
    constexpr const char* kMember = "gHotSpotVMStructEntry";
    const uint64_t field = variable(kMember, "FieldNameOffset");
    const uint64_t is_static = variable(kMember, "IsStaticOffset");
    const std::array places{variable(kMember, "OffsetOffset"), variable(kMember, "AddressOffset")};
    each_entry("gHotSpotVMStructs", kMember, [&](const std::string& type, uint64_t entry) {
      known_[type + "::" + text_at(entry + field)] =
          memory_.get(entry + places.at(memory_.get<int32_t>(entry + is_static) != 0 ? 1 : 0));
    });
    const uint64_t size = variable("gHotSpotVMTypeEntry", "SizeOffset");
    each_entry("gHotSpotVMTypes", "gHotSpotVMTypeEntry",
               [&](const std::string& type, uint64_t entry) { known_[type] = memory_.get(entry + size); });
  }

  // The place of the first of these members that there is, or the size of a type; 0 if there is none.
  [[nodiscard]] uint64_t operator()(const char* name, const char* other = "") const {
    const auto found = known_.contains(name) ? known_.find(name) : known_.find(other);
    return found != known_.end() ? found->second : 0;
  }

  // The names of its boolean options that are on.
  std::vector<std::string> options_on(std::initializer_list<std::string_view> names) {
    const Description& place = *this;
    const uint64_t first = memory_.get(place("JVMFlag::flags"));
    std::vector<std::string> on;
    for (uint64_t index = 0; index < std::min(memory_.get(place("JVMFlag::numFlags")), kMostEntries);
         ++index) {
      const uint64_t flag = first + index * place("JVMFlag");
      std::string name = text_at(flag + place("JVMFlag::_name"));
      if (std::ranges::count(names, name) != 0 &&
          memory_.get<uint8_t>(memory_.get(flag + place("JVMFlag::_addr"))) != 0)
        on.push_back(std::move(name));
    }
    return on;
  }

 private:
  static constexpr uint64_t kMostEntries = 4096;

  uint64_t variable(const std::string& name, const char* suffix = "") {
    return memory_.get(library_.find(name + suffix));
  }

  std::string text_at(uint64_t pointer) {
    const uint64_t address = memory_.get(pointer);
    return address != 0 ? memory_.c_string(address, 64) : "";
  }

  template <typename Visit>
  void each_entry(const char* table, const char* entry_kind, Visit visit) {
    const uint64_t first = variable(table);
    const uint64_t stride = variable(entry_kind, "ArrayStride");
    const uint64_t type_name = variable(entry_kind, "TypeNameOffset");
    for (uint64_t index = 0; index < kMostEntries; ++index) {
      const std::string type = text_at(first + index * stride + type_name);
      if (type.empty()) return;
      visit(type, first + index * stride);
    }
  }

  Memory& memory_;
  Exports& library_;
  std::map<std::string, uint64_t> known_;
};

void add_heap(Memory& memory, Description& place, Layout& into) {
  const std::vector<std::string> on = place.options_on(
      {"UseCompressedOops", "UseCompressedClassPointers", "UseCompactObjectHeaders", "UseZGC"});
  const auto is_on = [&](const char* option) {
    return static_cast<uint64_t>(std::ranges::count(on, option));
  };
  into.narrow_oops = is_on("UseCompressedOops");
  into.narrow_classes = is_on("UseCompressedClassPointers");
  into.compact_headers = is_on("UseCompactObjectHeaders");
  into.moves_unseen = is_on("UseZGC");
  into.oop_base = memory.get(place("CompressedOops::_base", "CompressedOops::_narrow_oop._base"));
  into.oop_shift =
      memory.get<uint32_t>(place("CompressedOops::_shift", "CompressedOops::_narrow_oop._shift"));
  into.class_base =
      memory.get(place("CompressedKlassPointers::_base", "CompressedKlassPointers::_narrow_klass._base"));
  into.class_shift = memory.get<uint32_t>(
      place("CompressedKlassPointers::_shift", "CompressedKlassPointers::_narrow_klass._shift"));
}

}  // namespace

Layout Layout::find(Process& process) {
  std::optional<Exports> library = object_with(process, {"libjvm"}, "gHotSpotVMStructs");
  if (!library) fail("it is not the HotSpot JVM that it looks like");
  CachedMemory memory(process.memory());
  Description place(memory, *library);
  const auto version = memory.get<int32_t>(place("Abstract_VM_Version::_vm_major_version"));
  if (std::ranges::count(kVersions, version) == 0)
    fail("Java {} is not a version that kerntop knows", version);
  Layout layout{.version = static_cast<uint64_t>(version),
                .thread_list = place("ThreadsSMRSupport::_java_thread_list"),
                .list_length = place("ThreadsList::_length"),
                .list_threads = place("ThreadsList::_threads"),
                .os_thread = place("JavaThread::_osthread", "Thread::_osthread"),
                .thread_object = place("JavaThread::_threadObj"),
                .pending_monitor = place("JavaThread::_current_pending_monitor"),
                .stack_base = place("JavaThread::_stack_base"),
                .stack_size = place("JavaThread::_stack_size"),
                .owner_id = place("JavaThread::_monitor_owner_id"),
                .lock_stack = place("JavaThread::_lock_stack"),
                .anchor = place("JavaThread::_anchor"),
                .os_state = place("OSThread::_state"),
                .os_id = place("OSThread::_thread_id"),
                .lock_stack_top = place("LockStack::_top"),
                .lock_stack_base = place("LockStack::_base[0]"),
                .monitor_owner = place("ObjectMonitor::_owner"),
                .monitor_object = place("ObjectMonitor::_object"),
                .monitor_stack_locker = place("ObjectMonitor::_stack_locker"),
                .class_name = place("Klass::_name"),
                .class_super = place("Klass::_super"),
                .class_constants = place("InstanceKlass::_constants"),
                .class_fields = place("InstanceKlass::_fields"),
                .class_field_count = place("InstanceKlass::_java_fields_count"),
                .class_field_stream = place("InstanceKlass::_fieldinfo_stream"),
                .constants_bytes = place("ConstantPool"),
                .code_heaps = place("CodeCache::_heaps"),
                .heap_memory = place("CodeHeap::_memory"),
                .heap_segment_map = place("CodeHeap::_segmap"),
                .heap_segment_shift = place("CodeHeap::_log2_segment_size"),
                .space_low = place("VirtualSpace::_low"),
                .space_high = place("VirtualSpace::_high"),
                .block_bytes = place("HeapBlock"),
                .blob_name = place("CodeBlob::_name"),
                .blob_frame_words = place("CodeBlob::_frame_size"),
                .blob_method = place("nmethod::_method", "CompiledMethod::_method"),
                .method_constant = place("Method::_constMethod"),
                .method_constants = place("ConstMethod::_constants"),
                .method_name = place("ConstMethod::_name_index"),
                .constants_holder = place("ConstantPool::_pool_holder"),
                .counters = place("PerfMemory::_prologue")};
  add_heap(memory, place, layout);
  return layout;
}

}  // namespace kerntop::hotspot
