#include "collectors/tabs/blame/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr blame_spec() {
  auto spec = columns::thread_tab(
      "blame", "Blame", "who made others wait, by the stall that they caused",
      {{"culprit", Kind::process, "the process, or the limit, that caused the stall"},
       {"cause", Kind::name, "cpu, quota, lock, peer, memory, disk or other"},
       {"culprit_cgroup", Kind::name, "the culprit's cgroup, or the one that sets the limit"},
       {"wait", Kind::name, "what the victim waited for, in plain words or by the kernel function"},
       {"device", Kind::name, "a block device, by its name in /proc/diskstats"},
       {"lock_site", Kind::name, "the kernel function that waited for a kernel lock"}});
  spec->measures = {
      columns::counter("caused_ns", "CAUSED", Unit::nanoseconds, 0, "the stall that the culprit caused"),
      columns::thread_count("victims", "VICTIMS", 1, "number of threads that it stalled"),
  };
  spec->levels = {"culprit", "cause", "process"};
  spec->sort = "caused_ns";
  spec->open_levels = 2;
  spec->presentation.looks_for_stalls = true;
  return spec;
}

TabEntry blame_tab(const Capture& /*capture*/) { return {blame_spec(), make_blame_collector}; }

}  // namespace kerntop
