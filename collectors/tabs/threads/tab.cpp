#include "collectors/tabs/threads/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr threads_spec() {
  auto spec = columns::thread_tab(
      "threads", "Threads", "what each thread of one process waits for, or where it runs",
      {{"call", Kind::name, "the system call that the thread waits in, or else its state"},
       {"target", Kind::name, "the file, peer or variable that the call is about"},
       {"stack", Kind::stack, "the kernel stack"},
       {"user_stack", Kind::stack, "the stack in the process's own code"}});
  spec->measures = {
      columns::gauge("threads", "THREADS", Unit::count, 0,
                     "threads that are there at the end of the interval"),
      columns::counter("samples", "SAMPLES", Unit::count, 1,
                       "samples of running threads, one for 10 ms on a CPU"),
      columns::gauge("goroutines", "GOROUTINES", Unit::count, 2,
                     "goroutines that are there at the end of the interval"),
      columns::largest("age_ns", "AGE", Unit::nanoseconds, 3,
                       "how long goroutines have waited for a lock, at least"),
  };
  spec->levels = {"call", "target", "user_stack", "stack", "thread"};
  spec->sort = "threads";
  spec->streams = true;
  spec->presentation.only_to_explain = true;
  spec->presentation.heavy_facts = true;
  return spec;
}

TabEntry threads_tab() { return {threads_spec(), make_threads_collector}; }

}  // namespace kerntop
