#include "collectors/registry.hpp"

#include "collectors/tabs/blame/tab.hpp"
#include "collectors/tabs/disk/tab.hpp"
#include "collectors/tabs/faults/tab.hpp"
#include "collectors/tabs/io/tab.hpp"
#include "collectors/tabs/locks/tab.hpp"
#include "collectors/tabs/memory/tab.hpp"
#include "collectors/tabs/net/tab.hpp"
#include "collectors/tabs/resources/tab.hpp"
#include "collectors/tabs/runtimes/tab.hpp"
#include "collectors/tabs/sched/tab.hpp"
#include "collectors/tabs/sockets/tab.hpp"
#include "collectors/tabs/stuck/tab.hpp"
#include "collectors/tabs/why/tab.hpp"

namespace kerntop {

std::vector<TabEntry> registry(const Capture& capture) {
  // clang-format off
  return {
      why_tab(capture),
      stuck_tab(capture),
      sched_tab(capture),
      faults_tab(capture),
      locks_tab(capture),
      io_tab(capture),
      memory_tab(capture),
      blame_tab(capture),
      disk_tab(capture),
      net_tab(capture),
  };
  // clang-format on
}

std::vector<TabEntry> tabs_for_findings(const Capture& /*capture*/) {
  return {resources_tab(), sockets_tab(), runtimes_tab()};
}

const std::vector<SpecPtr>& known_specs() {
  static const std::vector<SpecPtr> specs = [] {
    Capture everything;
    everything.lock_holds = everything.io_from_bpf = true;
    everything.memory = {.parts = true, .stacks = true};
    std::vector<SpecPtr> all;
    for (const TabEntry& entry : registry(everything)) all.push_back(entry.spec);
    for (const TabEntry& entry : tabs_for_findings(everything)) all.push_back(entry.spec);
    return all;
  }();
  return specs;
}

std::vector<SpecPtr> shown_specs() {
  std::vector<SpecPtr> specs = known_specs();
  std::erase_if(specs, [](const SpecPtr& spec) { return spec->presentation.only_for_findings; });
  return specs;
}

}  // namespace kerntop
