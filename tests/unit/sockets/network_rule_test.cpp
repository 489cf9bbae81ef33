#include "collectors/tabs/sockets/facts.hpp"
#include "collectors/tabs/sockets/tab.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/sockets/sockets.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

// Each process's key is its pid.
SnapshotPtr troubled(const std::vector<Trouble>& troubles, Value sockets = 0) {
  const auto task = [](const HeldSocket& held) {
    return made_up::process(static_cast<int32_t>(held.process), "app");
  };
  SnapshotBuilder builder(sockets_spec());
  for (const Trouble& trouble : troubles) {
    const LabelPtr peer = trouble.peer ? task(*trouble.peer).process : nullptr;
    add_trouble(trouble, {task(trouble.own), peer, 0, sockets}, builder);
  }
  return builder.finish(kSecond);
}

Trouble no_reply(uint64_t pid) {
  return {{SocketTrouble::connect, 12 * kSecond}, {pid, made_up::client_socket()}};
}

}  // namespace

TEST_CASE("network: the victims of one endpoint share a finding, which leads to its rows of net") {
  Trouble elsewhere = no_reply(10);
  elsewhere.own.socket.netns = 5;
  const std::vector<Finding> found = made_up::findings_in({troubled({elsewhere, no_reply(11)})});
  REQUIRE(found.size() == 1);
  CHECK(
      found[0].sentence ==
      "app 10 and 1 other process have waited at least 12.0s to connect to tcp:10.0.0.2:80, with no reply.");
  CHECK(found[0].confirm == "nsenter -t 10 -n ss -tinop 'dst 10.0.0.2:80'");
  CHECK(found[0].culprit.type == CulpritType::endpoint);
  CHECK(found[0].severity() == Severity::critical);
  CHECK(found[0].lead.tab == "net");
  CHECK(found[0].lead.filter.focus.value_or(Filter::Focus{"", none_label()}).label->name == "10.0.0.2:80");
}

TEST_CASE("network: a chain through the same socket is one finding with it, and one through another is not") {
  const std::string port = GENERATE("80", "8080");
  const made_up::Stuck chain{
      .type = "connect", .waits = {"to connect to tcp:10.0.0.2:" + port}, .chain = {10}};
  const std::vector<Finding> found =
      made_up::findings_in({made_up::stuck({chain}), troubled({no_reply(10), no_reply(12)})});
  REQUIRE(found.size() == (port == "80" ? 1 : 2));
  CHECK(std::ranges::any_of(found, [](const Finding& finding) { return finding.victims.size() == 2; }));
}

TEST_CASE("network: a server's remote clients may vanish or pause, and a few of many may have poor links") {
  const auto severities = [](SocketTrouble kind, Value sockets) {
    const Trouble trouble{{kind, 30 * kSecond}, {10, made_up::other_end(made_up::client_socket())}};
    std::vector<Severity> all;
    for (const Finding& finding : made_up::findings_in({troubled({trouble}, sockets)}))
      all.push_back(finding.severity());
    return all;
  };
  CHECK(severities(SocketTrouble::unacknowledged, 0) == std::vector{Severity::note});
  CHECK(severities(SocketTrouble::closed_window, 0) == std::vector{Severity::note});
  CHECK(severities(SocketTrouble::loss, 0) == std::vector{Severity::warning});
  CHECK(severities(SocketTrouble::loss, 5000).empty());
}

TEST_CASE("network: a local client that has read some of a download may rest") {
  Socket client = made_up::client_socket();
  client.received_bytes = 1000;
  client.unread_bytes = GENERATE(500, 1000);
  const Trouble trouble{
      {SocketTrouble::closed_window, 30 * kSecond}, {10, made_up::other_end(client)}, HeldSocket{11, client}};
  const std::vector<Finding> found = made_up::findings_in({troubled({trouble})});
  CHECK(found.at(0).severity() == (client.unread_bytes == 500 ? Severity::note : Severity::warning));
}

TEST_CASE("network: a trouble that has ended is not told of a sum of intervals") {
  CHECK(made_up::findings_in({merge({troubled({no_reply(10)}), troubled({})})}).empty());
}

}  // namespace kerntop
