#include "collectors/tabs/net/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr net_spec() {
  auto spec = columns::process_tab(
      "net", "Net", "TCP connections, by process and endpoint",
      {{"endpoint", Kind::name,
        "the address and port that a process connected to, or the port that it accepted on"},
       {"direction", Kind::name,
        "out for connections that the process made, in for those that it accepted"}});
  spec->measures = {
      columns::counter("bytes", "BYTES", Unit::bytes, 0, "bytes sent and received, without headers"),
      columns::counter("sent_bytes", "SENT", Unit::bytes, 6, "bytes sent, each counted once"),
      columns::counter("received_bytes", "RECEIVED", Unit::bytes, 7,
                       "bytes received, whether read yet or not"),
      columns::counter("retransmits", "RETRANS", Unit::count, 2, "segments that were sent again"),
      columns::largest("rtt_ns", "RTT", Unit::nanoseconds, 8,
                       "the longest smoothed round trip of any connection"),
      columns::gauge("connections", "CONNS", Unit::count, 1, "connections that are open or being made"),
      columns::counter("opened", "OPENED", Unit::count, 9, "connections that were made or accepted"),
      columns::counter("failed", "FAILED", Unit::count, 4,
                       "connects that were refused, timed out or given up"),
      columns::gauge("backlog", "BACKLOG", Unit::count, 3, "connections that wait to be accepted"),
      {"unanswered_ns", "UNANSWERED",
       "the longest that a client has now gone without an answer, as in a long poll too", Unit::nanoseconds,
       Rule::max, Rule::latest, 5},
  };
  spec->levels = {"process", "endpoint"};
  spec->sort = "bytes";
  spec->streams = true;
  spec->open_levels = 1;
  return spec;
}

TabEntry net_tab(const Capture& /*capture*/) { return {net_spec(), make_net_collector}; }

}  // namespace kerntop
