#include "collectors/tabs/sockets/tab.hpp"

#include "base/text.hpp"
#include "model/columns.hpp"

namespace kerntop {

SpecPtr sockets_spec() {
  const auto greatest = [](std::string id, Unit unit, std::string help) {
    return Measure{std::move(id), "", std::move(help), unit, Rule::max, Rule::latest};
  };
  auto spec = columns::process_tab(
      "sockets", "Sockets", "listeners and connections that are in trouble",
      {{"trouble", Kind::name, "what is wrong"},
       {"socket", Kind::name, "the listener, or the address that was connected to"},
       {"endpoint", Kind::name, "the process's row in net"},
       {"peer", Kind::process, "the local process that does not accept, or has the other end"}});
  spec->measures = {
      columns::gauge("connections", "", Unit::count, 0, "the sockets that have the trouble"),
      greatest("age_ns", Unit::nanoseconds, "how long the oldest has had it, at least"),
      columns::gauge("queued_bytes", "", Unit::bytes, 0, "bytes that were written and are not acknowledged"),
      greatest("watched_ns", Unit::nanoseconds, "the time that the next four are over"),
      columns::gauge("lost_ns", "", Unit::nanoseconds, 0, "time lost to retransmission"),
      columns::gauge("retransmits", "", Unit::count, 0, "segments that were sent again"),
      columns::gauge("segments", "", Unit::count, 0, "all segments that were sent"),
      greatest("dropped", Unit::count, "connections that the listener turned away"),
      greatest("backlog", Unit::count, "connections that wait to be accepted"),
      greatest("max_backlog", Unit::count, "the listener's limit on them"),
      greatest("sockets", Unit::count, "all of the process's sockets, if it has many"),
  };
  for (Measure& measure : spec->measures) measure.title = upper(measure.id);
  spec->levels = {"trouble", "socket", "process"};
  spec->sort = "connections";
  spec->presentation.only_for_findings = true;
  return spec;
}

TabEntry sockets_tab() { return {sockets_spec(), make_sockets_collector}; }

}  // namespace kerntop
