#include "collectors/tabs/memory/tab.hpp"

#include "collectors/kernel/in_turns.hpp"
#include "collectors/kernel/kernel.hpp"
#include "model/columns.hpp"

namespace kerntop {

namespace {

void add_parts(TabSpec& spec, bool alone) {
  spec.dimensions.push_back(
      {"part", Kind::name, "a part of all the machine's memory; collected only when it is grouped by"});
  spec.dimensions.push_back(
      {"holder", Kind::process, "a process, file, cache or cgroup that holds much of a part"});
  spec.measures.push_back(columns::gauge("used_bytes", "USED", Unit::bytes, 0,
                                         "memory in a part; only parts and holders have it"));
  if (!alone) return;
  spec.levels = spec.presentation.separate_levels;
  spec.sort = spec.presentation.separate_measure;
  spec.streams = spec.opens_cumulative = false;
}

std::unique_ptr<Collector> make_whole_collector(Kernel& kernel) {
  const MemoryLevels& levels = kernel.capture().memory;
  if (!levels.pages) return with_memory_parts(kernel, nullptr);
  std::unique_ptr<Collector> pages;
  try {
    pages = in_turns(kernel, memory_spec(levels), "page allocations", make_memory_collector);
  } catch (const Failure& failure) {
    if (!levels.parts) throw;
    return with_memory_parts(kernel, nullptr, failure.what());
  }
  return levels.parts ? with_memory_parts(kernel, std::move(pages)) : std::move(pages);
}

}  // namespace

SpecPtr memory_spec(const MemoryLevels& levels) {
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
  spec->presentation.late_measures = {"rss_growth_bytes", "used_bytes"};
  spec->presentation.signed_measures = {"rss_growth_bytes"};
  spec->presentation.optional_measures = {"used_bytes"};
  spec->presentation.separate_levels = {"part", "holder"};
  spec->presentation.separate_measure = "used_bytes";
  spec->presentation.sort_keys = {{'M', "rss_bytes", {}}};
  spec->presentation.default_in_background = true;
  if (levels.stacks) {
    spec->dimensions.push_back(
        {"stack", Kind::stack, "the kernel stack that allocated; collected only when it is grouped by"});
    spec->sort = "held_bytes";
  }
  if (levels.parts) add_parts(*spec, !levels.pages);
  return spec;
}

MemoryLevels memory_levels_for(const std::vector<std::string>& group_by, const std::vector<std::string>& tabs,
                               bool on_screen) {
  const auto has = [&](const char* level) { return std::ranges::find(group_by, level) != group_by.end(); };
  const bool by_parts = has("part") || has("holder");
  // Other tabs have a level `stack` too, and this one's is costly.
  return {.pages = on_screen || !by_parts,
          .parts = on_screen || by_parts,
          .stacks = std::ranges::count(tabs, "memory") != 0 && has("stack")};
}

TabEntry memory_tab(const Capture& capture) {
  TabEntry entry{memory_spec(capture.memory), make_whole_collector};
  if (capture.memory.parts) {
    entry.make_without_buffers = [](Kernel& kernel, const std::string& why) {
      return with_memory_parts(kernel, nullptr, why);
    };
  }
  return entry;
}

}  // namespace kerntop
