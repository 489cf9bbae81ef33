#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <random>

#include "collectors/tabs/net/ledger.hpp"
#include "tests/unit/sockets/sockets.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {

TEST_CASE("net counts each byte and connection once, however walks and ends interleave and ids come back") {
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  NetLedger ledger;
  std::array<std::optional<Socket>, 5> open;
  Traffic made;
  Traffic counted;
  const auto end_interval = [&] {
    for (const std::optional<Socket>& socket : open) {
      if (socket) ledger.saw(1, true, *socket);
    }
    for (const Traffic& traffic : ledger.take(kSecond)) {
      counted.sent_bytes += traffic.sent_bytes;
      counted.opened += traffic.opened;
      counted.connections = traffic.connections;
    }
  };
  for (int step = 0; step < 2000; ++step) {
    const size_t slot = random() % open.size();
    std::optional<Socket>& socket = open.at(slot);
    if (!socket) {
      socket = made_up::client_socket(static_cast<uint16_t>(slot + 1));
      ++made.opened;
    }
    socket->sent_bytes += 10;
    made.sent_bytes += 10;
    const unsigned fate = random() % 8;
    if (fate == 0) ledger.closing(1, *socket, false, false);
    if (fate <= 1) ledger.closing(0, *socket, true, fate == 0);
    if (fate == 1) ledger.claim(1, socket->id);
    if (fate <= 1) socket.reset();
    if (random() % 10 == 0) end_interval();
  }
  end_interval();
  CHECK(std::pair(counted.sent_bytes, counted.opened) == std::pair(made.sent_bytes, made.opened));
  CHECK(counted.connections ==
        std::ranges::count_if(open, [](const auto& socket) { return socket.has_value(); }));
}

TEST_CASE("net does not hold to the end that it guessed in the middle of a send") {
  const bool accepted = GENERATE(false, true);
  const Socket client = made_up::client_socket();
  const Socket settled = accepted ? made_up::other_end(client) : client;
  Socket sending = settled;
  sending.accepted = !accepted;
  sending.end_is_guessed = true;
  Socket listener = made_up::listener_socket({});
  listener.local = client.remote;
  NetLedger ledger;
  const auto is_inbound = [&] { return ledger.take(kSecond).at(0).endpoint.inbound; };
  ledger.saw(1, true, sending);
  SECTION("the listener tells") {
    ledger.saw(2, false, listener);
    CHECK(is_inbound() == accepted);
  }
  SECTION("a later reading tells, once and for all") {
    ledger.take(kSecond);
    for (const Socket& reading : {settled, sending}) {
      ledger.saw(1, true, reading);
      CHECK(is_inbound() == accepted);
    }
  }
}

TEST_CASE("net names a peer behind NAT by its listener, and counts a shared socket once") {
  NetLedger ledger;
  const Socket client = made_up::client_socket();
  Socket server = made_up::other_end(client);
  Socket listener = made_up::listener_socket({.length = 3});
  server.local = listener.local = made_up::address(9, 8080);
  ledger.saw(1, true, client);
  ledger.saw(2, false, client);
  ledger.saw(10, true, listener);
  ledger.saw(11, true, listener);
  ledger.saw(11, true, server);
  std::vector<std::string> rows;
  for (const Traffic& each : ledger.take(kSecond)) {
    rows.push_back(fmt::format("{} {} peer {}, {} open, {} wait", each.process, each.endpoint.text(),
                               each.peer, each.connections, each.backlog));
  }
  std::ranges::sort(rows);
  CHECK(rows == std::vector<std::string>{"1 10.0.0.2:80 peer 10, 1 open, 0 wait",
                                         "10 :8080 peer 0, 0 open, 3 wait",
                                         "11 :8080 peer 0, 1 open, 0 wait"});
}

TEST_CASE("net stretches only the connections that no walk saw, when its hook was off for a time") {
  NetLedger ledger;
  Socket lasting = made_up::client_socket(1);
  Socket brief = made_up::client_socket(2);
  lasting.sent_bytes = 1000;
  brief.sent_bytes = 10;
  ledger.saw(1, true, lasting);
  ledger.closing(1, brief, true, false);
  CHECK(ledger.take(kSecond, 0.25).at(0).sent_bytes == 1040);
}

}  // namespace kerntop
