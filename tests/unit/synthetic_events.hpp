#pragma once

#include "base/bytes.hpp"
#include "collectors/tabs/io/events.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tabs/memory/events.hpp"
#include "collectors/tabs/memory/tab.hpp"
#include "collectors/tracefs/event_decoder.hpp"

// Trace events made by hand, and the ledgers to feed them to.
namespace kerntop::synthetic {

enum Id : uint16_t {
  kEnterRead = 1,
  kExitRead,
  kEnterWritev,
  kExitWritev,
  kAllocate,
  kFree,
  kCacheAdd,
  kLruAdd,
  kEnterLoad,
  kLoad,
  kExitLoad,
  kSignal,
  kMigrationStart,
  kMigrationEnd,
  kRemap,
  kCollapseStart,
  kCollapseEnd
};

constexpr int64_t kPage = 4096;
constexpr uint64_t kMovable = 8;

// Each field takes eight bytes.
inline std::string event(Id id, int32_t tid, std::initializer_list<uint64_t> fields, uint8_t flags = 0) {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(id, 2);
  out.fixed(flags, 2);
  out.fixed(static_cast<uint32_t>(tid), 4);
  for (const uint64_t field : fields) out.fixed(field, 8);
  return bytes;
}

inline std::string module_load(int32_t tid, std::string name) {
  name.resize(16);
  return event(kLoad, tid, {16U << 16U | 16U}) + name;
}

// A ring buffer page with the events a nanosecond apart.
inline std::string page(uint64_t time_ns, const std::vector<std::string>& events) {
  std::string body;
  for (const std::string& each : events) {
    ByteWriter(body).fixed(1U << 5U | each.size() / 4, 4);
    body += each;
  }
  std::string bytes;
  ByteWriter(bytes).fixed(time_ns, 8);
  ByteWriter(bytes).fixed(body.size(), 8);
  return bytes + body;
}

// Every tid is a process of its own, unless a test has put it in the table.
class Tasks : public TaskSource {
 public:
  Tasks() : TaskSource({}) {}

  TaskUpdate start(int32_t tid, const std::string& name, int64_t start_ns = 0) {
    TaskUpdate update;
    update.key = update.process_key = mix(static_cast<uint32_t>(tid), static_cast<uint64_t>(start_ns));
    update.global_tid = update.tid = update.pid = tid;
    update.comm = update.process_comm = name;
    update.time_ns = update.start_ns = start_ns;
    table().apply(update);
    return update;
  }

  ThreadInfo resolve(int32_t global_tid, int64_t time_ns) override {
    if (!table().by_tid(global_tid, time_ns)) start(global_tid, "task");
    return table().by_tid(global_tid, time_ns).value_or(ThreadInfo{Task::all(unknown_label())});
  }
};

struct Pipeline {
  Tasks tasks;
  IoLedger io{tasks};
  MemoryLedger memory{tasks, kPage, int64_t{64} << 30U, true};
  IoEvents io_events{io};
  MemoryEvents memory_events{memory};
  EventDecoder decoder;

  Pipeline() {
    decoder.add(io_events);
    decoder.add(memory_events);
    const auto learn = [&](Id id, const char* name, std::initializer_list<const char*> fields) {
      EventFormat format{id, "test", name, {}};
      for (const char* field : fields)
        format.fields.push_back({field, static_cast<int>(8 + 8 * format.fields.size()), 8});
      decoder.learn(format);
    };
    learn(kEnterRead, "sys_enter_read", {"count"});
    learn(kExitRead, "sys_exit_read", {"ret"});
    learn(kEnterWritev, "sys_enter_writev", {"vlen"});
    learn(kExitWritev, "sys_exit_writev", {"ret"});
    learn(kAllocate, "mm_page_alloc", {"pfn", "order", "gfp_flags"});
    learn(kFree, "mm_page_free", {"pfn", "order"});
    learn(kCacheAdd, "mm_filemap_add_to_page_cache", {"pfn"});
    learn(kLruAdd, "mm_lru_insertion", {"pfn", "flags"});
    learn(kEnterLoad, "sys_enter_finit_module", {});
    learn(kLoad, "module_load", {"name"});
    learn(kExitLoad, "sys_exit_finit_module", {});
    learn(kSignal, "signal_deliver", {"sa_handler", "sa_flags"});
    learn(kMigrationStart, "mm_migrate_pages_start", {});
    learn(kMigrationEnd, "mm_migrate_pages", {});
    learn(kRemap, "remove_migration_pte", {"pte"});
    learn(kCollapseStart, "mm_collapse_huge_page_isolate", {"pfn"});
    learn(kCollapseEnd, "mm_collapse_huge_page", {"isolated"});
  }

  SnapshotPtr take_io() {
    SnapshotBuilder builder(io_spec(false));
    io.take(builder);
    return builder.finish(1);
  }

  SnapshotPtr take_memory() {
    SnapshotBuilder builder(memory_spec());
    memory.take(builder);
    return builder.finish(1);
  }
};

}  // namespace kerntop::synthetic
