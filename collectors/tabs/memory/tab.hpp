#pragma once

#include "collectors/tab_entry.hpp"

namespace kerntop {

TabEntry memory_tab(const Capture& capture);
SpecPtr memory_spec(const MemoryLevels& levels = {});
// What the tab must collect to be grouped by these levels. `tabs` are those that were asked for by name.
MemoryLevels memory_levels_for(const std::vector<std::string>& group_by, const std::vector<std::string>& tabs,
                               bool on_screen);

std::unique_ptr<Collector> make_memory_collector(Kernel& kernel);
// `pages` may be null. If it was wanted, `why_no_pages` says why.
std::unique_ptr<Collector> with_memory_parts(Kernel& kernel, std::unique_ptr<Collector> pages,
                                             std::string why_no_pages = {});

}  // namespace kerntop
