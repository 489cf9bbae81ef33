#include <nlohmann/json.hpp>

#include "collectors/registry.hpp"
#include "findings/finding.hpp"
#include "reference/reference.hpp"

namespace kerntop::reference {
namespace {

using Json = nlohmann::ordered_json;

Json link_to(const std::string& definition) { return {{"$ref", "#/$defs/" + definition}}; }

bool lists(const std::vector<std::string>& ids, const std::string& id) {
  return std::count(ids.begin(), ids.end(), id) != 0;
}

// A recording from an earlier release lacks the late measures.
Json rows_of(const TabSpec& spec) {
  const Presentation& shown = spec.presentation;
  Json row{{"required", Json::array()}};
  for (const Measure& measure : spec.measures) {
    if (!lists(shown.optional_measures, measure.id) && !lists(shown.late_measures, measure.id))
      row["required"].push_back(measure.id);
    Json& property = row["properties"][measure.id] =
        link_to(lists(shown.signed_measures, measure.id) ? "change" : "measure");
    property["description"] = measure.help;
  }
  row["properties"]["children"] = link_to(spec.id + "_rows");
  return {{"type", "array"}, {"items", row}};
}

}  // namespace

std::string schema(const std::string& json) {
  Json whole = Json::parse(json);
  Json tabs;
  for (const SpecPtr& spec : shown_specs()) {
    tabs[spec->id] = link_to("tab");
    tabs[spec->id]["properties"]["rows"] = link_to(spec->id + "_rows");
    whole["$defs"][spec->id + "_rows"] = rows_of(*spec);
  }
  whole["$defs"]["frame"]["properties"]["tabs"]["properties"] = tabs;
  whole["$defs"]["finding"]["properties"]["kind"]["enum"] =
      std::vector<std::string>(finding_kind_names().begin(), finding_kind_names().end());
  return whole.dump(2) + "\n";
}

}  // namespace kerntop::reference
