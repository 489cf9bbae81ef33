#pragma once

#include "model/spec.hpp"

// The pieces that a tab's spec is made of.
namespace kerntop::columns {

// Adds up across rows and across time.
Measure counter(std::string id, std::string title, Unit unit, int rank, std::string help);
// Adds up across rows, and takes the latest across time.
Measure gauge(std::string id, std::string title, Unit unit, int rank, std::string help);
Measure largest(std::string id, std::string title, Unit unit, int rank, std::string help);
Measure smallest(std::string id, std::string title, Unit unit, int rank, std::string help);
// Counts each thread once, however many facts it has. A fact gives it as 1.
Measure thread_count(std::string id, std::string title, int rank, std::string help);
// Worked out from the facts' histograms, so a fact gives it no value.
Measure percentile(int percent, int rank);

// A spec that has the dimensions of a process, then `own`.
std::shared_ptr<TabSpec> process_tab(std::string id, std::string title, std::string help,
                                     const std::vector<Dimension>& own = {});
// The same, with the thread's dimension before `own`.
std::shared_ptr<TabSpec> thread_tab(std::string id, std::string title, std::string help,
                                    std::vector<Dimension> own = {});

}  // namespace kerntop::columns
