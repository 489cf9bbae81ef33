#include "collectors/tabs/memory/page_owners.hpp"

namespace kerntop {

PageOwners::Run* PageOwners::add_run(uint64_t pfn) {
  if (runs_.size() >= most_runs_) drop_empty_runs();
  if (runs_.size() >= most_runs_) return nullptr;
  recent_number_ = pfn / kRunPages;
  return recent_ = (runs_[recent_number_] = std::make_unique<Run>()).get();
}

void PageOwners::note_emptied(Run& run, uint64_t pfn) {
  run.listed_as_emptied = true;
  emptied_.push_back(pfn / kRunPages);
  if (emptied_.size() > kMostEmptyRuns) drop_empty_runs();
}

void PageOwners::drop_empty_runs() {
  for (const uint64_t number : std::exchange(emptied_, {})) {
    Run& run = **runs_.find(number);
    run.listed_as_emptied = false;
    if (run.used == 0) runs_.erase(number);
  }
  recent_number_ = UINT64_MAX;
}

}  // namespace kerntop
