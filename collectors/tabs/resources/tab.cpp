#include "collectors/tabs/resources/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr resources_spec() {
  auto spec =
      columns::process_tab("resources", "Resources", "what runs out, what fails, and what went wrong before",
                           {{"concern", Kind::name, "something that may be worth a finding"},
                            {"role", Kind::name, "what the process has to do with it"},
                            {"detail", Kind::name, "what the process holds"}});
  spec->measures = {columns::gauge("amount", "AMOUNT", Unit::count, 0, "the process's part in it")};
  spec->levels = {"concern", "role", "process"};
  spec->sort = "amount";
  spec->presentation.only_for_findings = true;
  return spec;
}

TabEntry resources_tab() { return {resources_spec(), make_resources_collector}; }

}  // namespace kerntop
