#include "collectors/tabs/faults/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr faults_spec() {
  auto spec =
      columns::thread_tab("faults", "Faults", "major page faults, by file",
                          {{"file", Kind::path, "a file, by its full path in the task's mount namespace"},
                           {"charged_cgroup", Kind::name, "the memory cgroup that is charged for the page"}});
  spec->measures = {
      columns::counter("faults", "FAULTS", Unit::count, 0, "major faults completed"),
      columns::counter("wait_ns", "WAIT", Unit::nanoseconds, 1,
                       "time from first entry to completion, retries included"),
      columns::largest("max_wait_ns", "MAX", Unit::nanoseconds, 2, "the longest single fault"),
  };
  spec->levels = {"file", "process"};
  spec->sort = "faults";
  spec->presentation.wait_measure = "wait_ns";
  spec->open_levels = 1;
  spec->presentation.default_when_following = true;
  return spec;
}

TabEntry faults_tab(const Capture& /*capture*/) { return {faults_spec(), make_faults_collector}; }

}  // namespace kerntop
