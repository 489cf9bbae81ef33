#include "collectors/tabs/stuck/tab.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

std::string stuck_evidence(const Frame& frame, const Filter& victim, const Measure& explained) {
  if (explained.id != "lock_wait_ns") {
    const auto stack = largest_path(frame, "stuck", victim, {"stack"});
    return !stack.empty() && is_named(*stack[0]) ? ", now in " + caption(*stack[0]) : "";
  }
  const auto now = largest_path(frame, "stuck", victim, {"owner", "lock"});
  if (now.empty() || !is_named(*now[1])) return {};
  const std::string text = ", now on " + now[1]->name;
  if (now[0]->flag("deadlock")) return text + " in a deadlock with " + holder_caption(*now[0]);
  return is_named(*now[0]) ? text + " behind " + holder_caption(*now[0]) : text;
}

}  // namespace

Sentences stuck_sentences() { return {.evidence = stuck_evidence}; }

}  // namespace kerntop
