#include "collectors/tabs/memory/tab.hpp"

#include "collectors/kernel/in_turns.hpp"
#include "model/columns.hpp"

namespace kerntop {

SpecPtr memory_spec() {
  auto spec = columns::process_tab("memory", "Memory", "pages taken from the page allocator, beside RSS",
                                   {{"module", Kind::name, "the kernel module that was loading"}});
  spec->measures = {
      columns::gauge("rss_bytes", "RSS", Unit::bytes, 2, "resident memory now"),
      columns::largest("peak_rss_bytes", "PEAKRSS", Unit::bytes, 0,
                       "the most resident memory in the process's life"),
      columns::gauge("held_bytes", "HELD", Unit::bytes, 3,
                     "pages allocated since collection began and not yet freed"),
      columns::largest("peak_held_bytes", "PEAKHELD", Unit::bytes, 1, "the most held since collection began"),
      columns::gauge("anon_bytes", "ANON", Unit::bytes, 4, "held as anonymous memory"),
      columns::gauge("file_bytes", "FILE", Unit::bytes, 5, "held as page cache, shared memory included"),
      columns::gauge("kernel_bytes", "KERNEL", Unit::bytes, 6, "held as kernel memory"),
      columns::counter("allocated_bytes", "ALLOC", Unit::bytes, 7, "pages allocated"),
      columns::counter("freed_bytes", "FREED", Unit::bytes, 8, "pages of its own that were freed, by anyone"),
      columns::counter("rss_growth_bytes", "GROWTH", Unit::bytes, 9,
                       "the change in resident memory, which may be negative"),
  };
  spec->levels = {"process", "module"};
  spec->sort = "peak_rss_bytes";
  spec->streams = true;
  spec->opens_cumulative = true;
  spec->presentation.late_measures = spec->presentation.signed_measures = {"rss_growth_bytes"};
  spec->presentation.sort_keys = {{'M', "rss_bytes", {}}};
  spec->presentation.default_in_background = true;
  return spec;
}

TabEntry memory_tab(const Capture& /*capture*/) {
  return {memory_spec(), [](Kernel& kernel) {
            return in_turns(kernel, memory_spec(), "page allocations", make_memory_collector);
          }};
}

}  // namespace kerntop
