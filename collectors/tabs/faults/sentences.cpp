#include "collectors/tabs/faults/tab.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

std::string fault_evidence(const Frame& frame, const Filter& victim, const Measure& explained) {
  if (explained.id != "fault_wait_ns") return {};
  const auto file = largest_path(frame, "faults", victim, {"file"}, "wait_ns");
  return !file.empty() && is_named(*file[0]) ? ", mostly on " + caption(*file[0]) : "";
}

}  // namespace

Sentences faults_sentences() { return {.evidence = fault_evidence}; }

}  // namespace kerntop
