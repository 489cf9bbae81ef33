#include "collectors/tabs/connections/tab.hpp"

#include "model/columns.hpp"

namespace kerntop {

SpecPtr connections_spec() {
  auto spec = columns::process_tab(
      "connections", "Connections", "the sockets of one process, and what its epoll sets watch",
      {{"epoll", Kind::name, "the descriptor of an epoll set; facts without one are the process's sockets"},
       {"role", Kind::name, "listening, connecting, connected, accepted, bound or file"},
       {"target", Kind::name, "the address that it connected to or accepted on, or the file"},
       {"peer", Kind::process, "the local process at the other end"},
       {"speaker", Kind::name,
        "who spoke last: self, peer or nobody, or closed if the peer has closed its end"}});
  spec->measures = {
      columns::gauge("descriptors", "FDS", Unit::count, 0, "descriptors"),
      {"least_silence_ns", "NEWEST", "the time since the latest of them last carried bytes",
       Unit::nanoseconds, Rule::min, Rule::latest},
      {"silence_ns", "OLDEST", "the same for the earliest", Unit::nanoseconds, Rule::max, Rule::latest},
      columns::gauge("unread_bytes", "UNREAD", Unit::bytes, 1, "bytes that the process has not read"),
      columns::gauge("queued_bytes", "QUEUED", Unit::bytes, 1,
                     "bytes that it wrote and that are not acknowledged"),
      columns::gauge("backlog", "BACKLOG", Unit::count, 1, "connections that wait to be accepted"),
  };
  spec->levels = {"epoll", "role", "target", "speaker", "peer"};
  spec->sort = "descriptors";
  spec->streams = true;
  spec->presentation.only_to_explain = true;
  return spec;
}

TabEntry connections_tab() { return {connections_spec(), make_connections_collector}; }

}  // namespace kerntop
