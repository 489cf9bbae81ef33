#include "collectors/registry.hpp"

#include "model/tabs.hpp"

namespace kerntop {

std::vector<TabEntry> registry(const Capture& capture) {
  return {
      {why_spec(), make_why_collector},
      {stuck_spec(), make_stuck_collector},
      {sched_spec(), make_sched_collector},
      {faults_spec(), make_faults_collector},
      {locks_spec(capture.lock_holds), make_locks_collector},
      {io_spec(capture.io_from_bpf), capture.io_from_bpf ? make_bpf_io_collector : make_io_collector},
      {memory_spec(), make_memory_collector},
  };
}

}  // namespace kerntop
