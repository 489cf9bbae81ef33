#include "model/columns.hpp"

#include <fmt/core.h>

namespace kerntop::columns {

Measure counter(std::string id, std::string title, Unit unit, int rank, std::string help) {
  return {std::move(id), std::move(title), std::move(help), unit, Rule::sum, Rule::sum, rank};
}

Measure gauge(std::string id, std::string title, Unit unit, int rank, std::string help) {
  return {std::move(id), std::move(title), std::move(help), unit, Rule::sum, Rule::latest, rank};
}

Measure largest(std::string id, std::string title, Unit unit, int rank, std::string help) {
  return {std::move(id), std::move(title), std::move(help), unit, Rule::max, Rule::max, rank};
}

Measure smallest(std::string id, std::string title, Unit unit, int rank, std::string help) {
  return {std::move(id), std::move(title), std::move(help), unit, Rule::min, Rule::min, rank};
}

Measure thread_count(std::string id, std::string title, int rank, std::string help) {
  return {std::move(id), std::move(title), std::move(help), Unit::count, Rule::distinct, Rule::max, rank};
}

Measure percentile(int percent, int rank) {
  return {fmt::format("p{}_ns", percent),
          fmt::format("P{}", percent),
          fmt::format("{}% of single waits were no longer than this", percent),
          Unit::nanoseconds,
          Rule::percentile,
          Rule::percentile,
          rank,
          percent};
}

std::shared_ptr<TabSpec> process_tab(std::string id, std::string title, std::string help,
                                     const std::vector<Dimension>& own) {
  auto spec = std::make_shared<TabSpec>();
  spec->id = std::move(id);
  spec->title = std::move(title);
  spec->help = std::move(help);
  spec->dimensions = {
      {std::string(kProcess), Kind::process, "a process, by its latest name"},
      {std::string(kComm), Kind::name, "processes of the same name, merged"},
      {std::string(kCgroup), Kind::name, "the task's cgroup"},
      {std::string(kContainer), Kind::name, "the task's pod and container, or else its systemd unit"},
      {std::string(kUser), Kind::name, "the task's user"}};
  spec->dimensions.insert(spec->dimensions.end(), own.begin(), own.end());
  return spec;
}

std::shared_ptr<TabSpec> thread_tab(std::string id, std::string title, std::string help,
                                    std::vector<Dimension> own) {
  own.insert(own.begin(), {std::string(kThread), Kind::thread, "one thread"});
  return process_tab(std::move(id), std::move(title), std::move(help), own);
}

}  // namespace kerntop::columns
