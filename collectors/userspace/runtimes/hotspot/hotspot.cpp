// Java's monitors and ownable locks, and the pauses of its collector.
#include <set>

#include "collectors/userspace/runtimes/cached_memory.hpp"
#include "collectors/userspace/runtimes/hotspot/frames.hpp"
#include "collectors/userspace/runtimes/hotspot/locks.hpp"
#include "collectors/userspace/runtimes/hotspot/pauses.hpp"

namespace kerntop {
namespace hotspot {
namespace {

constexpr size_t kMostFramedThreads = 32;

bool begins_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// These do the work of a pause.
bool runs_in_pauses(std::string_view name) {
  return begins_with_any(name,
                         {"VM Thread", "GC Thread#", "ParGC Thread", "ZWorker", "XWorker", "Shenandoah"});
}

bool is_the_jvms_own(std::string_view name) {
  return runs_in_pauses(name) ||
         begins_with_any(
             name, {"VM Periodic", "G1 ", "C1 Compiler", "C2 Compiler", "Monitor Deflati", "Service Thread",
                    "Sweeper thread", "Signal Dispatch", "Notification Th", "Reference Handl", "Finalizer",
                    "Common-Cleaner", "ZDirector", "ZStat", "ZDriver", "StringDedup"});
}

// Holders first, since not all may get their frames.
void add_threads(Memory& memory, const Layout& layout, Heap& heap, const std::vector<JavaThread>& threads,
                 std::vector<int32_t> wanted, Reading& into) {
  for (const ProgramWait& wait : into.waits) wanted.push_back(wait.holder);
  for (const ProgramWait& wait : into.waits) wanted.push_back(wait.thread);
  std::map<int32_t, uint64_t> addresses;
  for (const JavaThread& thread : threads) addresses[thread.id] = thread.address;
  for (const int32_t id : wanted) {
    const uint64_t address = std::exchange(addresses[id], 0);
    if (address == 0) continue;
    const auto name = [&] {
      return heap.string(heap.reference(
          heap.field(heap.object_of_handle(address + layout.thread_object), "java.lang.Thread", "name")));
    };
    into.threads.push_back({id, unless_torn(name),
                            into.threads.size() < kMostFramedThreads
                                ? frames_of(memory, layout, heap, address)
                                : std::vector<std::string>()});
  }
}

Reading read(const RuntimeRequest& request, const OpenProcess& open_process) {
  const std::unique_ptr<Process> process = open_process(request.threads[0].pid);
  if (!process) return {};
  const std::optional<Layout> known = from_memo<Layout>(request.memo.substr(0, sizeof(Layout)));
  const Layout layout = known ? *known : Layout::find(*process);
  CachedMemory memory(process->memory());
  Heap heap(memory, layout);
  std::set<int32_t> asked;
  for (const AskedThread& thread : request.threads) asked.insert(thread.id);
  asked.erase(0);
  ThreadList list(known ? std::string_view(request.memo).substr(sizeof(Layout)) : "");
  // The JVM replaces its list whenever a thread starts or ends.
  const std::vector<JavaThread> threads = unless_torn([&] {
    list.update(memory, layout, asked);
    return list.all();
  });
  std::vector<JavaThread> some = threads;
  // Those that were not asked about have been looked into already, unless they are on a monitor, which is
  // cheap to see.
  std::erase_if(some, [&](const JavaThread& thread) {
    return !asked.contains(thread.id) && thread.state != kOnMonitor;
  });

  LockFinder locks(memory, layout, heap, threads);
  Reading reading{to_memo(layout), locks.waits_of(some)};
  asked.clear();
  for (const ProgramWait& wait : reading.waits) asked.insert(wait.thread);
  std::erase_if(some, [&](const JavaThread& thread) { return !asked.contains(thread.id); });
  memory.forget();
  reading.waits = agreed(std::move(reading.waits), locks.waits_of(some));
  reading.memo += list.memo(reading.waits);
  add_threads(memory, layout, heap, threads, request.framed, reading);
  add_pauses(process->memory(), layout, reading);
  return reading;
}

}  // namespace
}  // namespace hotspot

const Runtime runtimes::hotspot{
    .name = "Java",
    .recognises =
        [](const ProgramNames& names) {
          return names.thread == "VM Thread" || names.thread == "VM Periodic Tas";
        },
    .is_worth_a_look =
        [](const ThreadSigns& signs) {
          return kerntop::hotspot::is_the_jvms_own(signs.name)
                     ? signs.is_busy && kerntop::hotspot::runs_in_pauses(signs.name)
                     : signs.sleeps_long;
        },
    .may_wait = [](const ThreadSigns& signs) { return signs.is_busy || signs.sleep == SLEEP_FUTEX; },
    .read = kerntop::hotspot::read,
    .confirm = [](int32_t pid) { return fmt::format("jstack -l {}", pid); }};

}  // namespace kerntop
