#include "collectors/tabs/locks/tab.hpp"
#include "model/view.hpp"

namespace kerntop {
namespace {

std::string lock_evidence(const Frame& frame, const Filter& victim, const Measure& /*explained*/) {
  const auto ended = largest_path(frame, "locks", victim, {"lock", "owner"});
  if (ended.empty() || !is_named(*ended[0])) return {};
  return ", mostly " + ended[0]->name + (is_named(*ended[1]) ? " held by " + holder_caption(*ended[1]) : "");
}

}  // namespace

Sentences locks_sentences() { return {.evidence = lock_evidence}; }

}  // namespace kerntop
