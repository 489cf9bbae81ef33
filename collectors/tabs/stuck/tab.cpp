#include "collectors/tabs/stuck/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr stuck_spec() {
  auto spec = columns::thread_tab(
      "stuck", "Stuck", "who has been blocked for 100 ms or more, and behind whom",
      {{"owner", Kind::thread, "the root of the chain of waits"},
       {"lock", Kind::address, "what is waited for, by its symbol, role, path or address"},
       {"type", Kind::name, "the kind of lock or wait"},
       {"stack", Kind::stack,
        "the kernel stack, named for the caller below the locking and scheduling internals"}});
  spec->measures = {
      columns::thread_count("waiters", "WAITERS", 1, "threads that are blocked"),
      columns::largest("age_ns", "AGE", Unit::nanoseconds, 0,
                       "how long the oldest has been blocked, at least"),
  };
  spec->levels = {"owner", "lock", "stack", "thread"};
  spec->sort = "age_ns";
  spec->open_levels = 2;
  spec->presentation.folded_levels = {"comm", "stack", "lock"};
  spec->presentation.heavy_facts = true;
  spec->presentation.looks_for_stalls = true;
  return spec;
}

TabEntry stuck_tab(const Capture& /*capture*/) { return {stuck_spec(), make_stuck_collector}; }

}  // namespace kerntop
