#include "collectors/tabs/sockets/suspects.hpp"

#include <set>

#include "tests/unit/sockets/sockets.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

using Kinds = std::set<SocketTrouble>;

// A machine's sockets, by inode. Each is held by the process that has its inode for a key.
class SocketWorld {
 public:
  // Ticks once a second, with close looks between. `change` is called before each, with the number of the
  // look.
  Kinds run(int seconds, const std::function<void(int)>& change) {
    Kinds seen;
    for (int look = 0; look < seconds * 10; ++look) {
      now_ns_ += kCloseLookNs;
      change(look);
      if (look % 10 == 0) tick(seen);
      suspects_.look_closely(now_ns_);
    }
    return seen;
  }

  std::map<uint64_t, Socket> sockets;
  std::vector<Trouble> troubles;

 private:
  [[nodiscard]] std::vector<socket_handle> handles() const {
    std::vector<socket_handle> all;
    all.reserve(sockets.size());
    for (const auto& [inode, socket] : sockets) {
      const auto sign = socket.phase == Socket::Phase::listening ? SIGN_LISTENS : SIGN_STRUGGLES;
      all.push_back({.process = inode, .inode = inode, .sign = sign});
    }
    return all;
  }

  void tick(Kinds& seen) {
    suspects_.admit(handles(), now_ns_);
    suspects_.look(now_ns_);
    suspects_.find_peers(now_ns_);
    troubles = suspects_.troubles(now_ns_);
    for (const Trouble& trouble : troubles) seen.insert(trouble.symptom.kind);
  }

  int64_t now_ns_ = 1000 * kSecond;
  Suspects suspects_{{[this](const socket_handle& handle) {
                        return sockets.contains(handle.inode) ? std::optional(sockets[handle.inode])
                                                              : std::nullopt;
                      },
                      [this](std::span<const uint32_t> /*sequences*/) { return handles(); },
                      [](uint64_t /*process*/) { return true; }}};
};

Socket& sender_in(SocketWorld& world) {
  Socket& socket = world.sockets[1] = made_up::client_socket();
  socket.queued_bytes = 5000;
  socket.in_flight = true;
  socket.retransmits = 1;
  socket.segments = 1000;
  return socket;
}

}  // namespace

TEST_CASE(
    "suspects: a closed window is a trouble only once its reader has stopped for longer than it pauses") {
  SocketWorld world;
  Socket& sender = sender_in(world);
  Socket& reader = world.sockets[2] = made_up::other_end(made_up::client_socket());
  // A reader whose memory is used up drops segments, with its window still open.
  sender.obstacle = GENERATE(Socket::Obstacle::closed_window, Socket::Obstacle::no_acknowledgement);
  sender.obstacle_ns = 60 * kSecond;
  reader.received_bytes = reader.unread_bytes = 100'000;
  CHECK(
      world.run(20, [&](int look) { reader.unread_bytes -= look == 10 || look % 25 == 24 ? 1 : 0; }).empty());
  CHECK(world.run(12, [](int) {}) == Kinds{SocketTrouble::closed_window});
  CHECK(world.troubles.at(0).peer.value_or(HeldSocket()).process == 2);
}

TEST_CASE("suspects: a reader that has gone no longer explains a silence") {
  SocketWorld world;
  Socket& sender = sender_in(world);
  Socket& reader = world.sockets[2] = made_up::other_end(made_up::client_socket());
  sender.obstacle = Socket::Obstacle::no_acknowledgement;
  sender.obstacle_ns = 60 * kSecond;
  reader.received_bytes = reader.unread_bytes = 100'000;
  CHECK(world.run(20, [](int) {}) == Kinds{SocketTrouble::closed_window});
  world.sockets.erase(2);
  CHECK(world.run(5, [](int) {}) == Kinds{SocketTrouble::unacknowledged});
}

TEST_CASE("suspects: timeouts are a loss, with the time that they cost") {
  SocketWorld world;
  Socket& sender = sender_in(world);
  // Two looks of progress, and then three of silence.
  const Kinds seen = world.run(10, [&](int look) {
    if (look % 5 >= 2) return;
    sender.retransmits += look % 5 == 0 ? 1 : 0;
    sender.delivered = sender.segments += 5;
  });
  CHECK(seen == Kinds{SocketTrouble::loss});
  const Symptom& symptom = world.troubles.at(0).symptom;
  CHECK(symptom.segments == 10 * symptom.retransmits);
  CHECK(symptom.lost_ns * 100 / symptom.watched_ns >= 60);
  CHECK(symptom.lost_ns * 100 / symptom.watched_ns <= 80);
}

TEST_CASE("suspects: drops at a link that stays busy are no loss, and the same drops on an idle path are") {
  SocketWorld world;
  Socket& sender = sender_in(world);
  const bool link_is_full = GENERATE(false, true);
  sender.rtt_ns *= link_is_full ? 20 : 1;
  const Kinds seen = world.run(10, [&](int look) {
    sender.recovering = look % 2 == 0;
    ++sender.retransmits;
    sender.delivered = sender.segments += 20;
  });
  CHECK(seen == (link_is_full ? Kinds() : Kinds{SocketTrouble::loss}));
}

TEST_CASE("suspects: gaps in a download are a loss, unless the link is merely full") {
  SocketWorld world;
  Socket& receiver = world.sockets[1] = made_up::client_socket();
  const bool link_is_full = GENERATE(false, true);
  receiver.receiving_rtt_ns = receiver.least_rtt_ns * (link_is_full ? 200 : 1);
  const Kinds seen = world.run(10, [&](int look) {
    receiver.has_gap = look % 2 == 0;
    ++receiver.early_segments;
    receiver.received_bytes = receiver.received_segments += 10;
  });
  REQUIRE(seen == (link_is_full ? Kinds() : Kinds{SocketTrouble::gaps}));
  if (link_is_full) return;
  const Symptom& symptom = world.troubles.at(0).symptom;
  CHECK(symptom.segments == 20 * symptom.retransmits);
  CHECK(2 * symptom.lost_ns == symptom.watched_ns);
}

TEST_CASE("suspects: a gap that stands is a client's trouble, and none of a server's") {
  SocketWorld world;
  Socket& receiver = world.sockets[1] = made_up::client_socket();
  receiver.accepted = GENERATE(false, true);
  receiver.receiving_rtt_ns = 50 * kMillisecond;
  receiver.has_gap = true;
  receiver.early_segments = 1;
  CHECK(world.run(15, [](int) {}) == (receiver.accepted ? Kinds() : Kinds{SocketTrouble::gaps}));
}

TEST_CASE("suspects: a peer that is gone for good is not a lossy one") {
  SocketWorld world;
  Socket& sender = sender_in(world);
  sender.retransmits = sender.segments = 50;
  sender.obstacle = Socket::Obstacle::no_acknowledgement;
  CHECK(world.run(10, [&](int look) { sender.retransmits += look % 7 == 0 ? 1 : 0; }) ==
        Kinds{SocketTrouble::unacknowledged});
}

TEST_CASE("suspects: connects that are given up add up, unless they are quick") {
  SocketWorld world;
  const int looks_each = GENERATE(3, 8);
  const Kinds seen = world.run(10, [&](int look) {
    world.sockets.clear();
    Socket& socket = world.sockets[static_cast<uint64_t>(look / looks_each) + 1] = made_up::client_socket();
    socket.phase = Socket::Phase::connecting;
    socket.obstacle = Socket::Obstacle::no_acknowledgement;
    socket.obstacle_ns = look % looks_each * kCloseLookNs;
  });
  CHECK(seen == (looks_each == 3 ? Kinds() : Kinds{SocketTrouble::failed_connects}));
}

TEST_CASE("suspects: a listener's queue is judged by its oldest connection and its drops") {
  SocketWorld world;
  Socket::Queue& queue = (world.sockets[1] = made_up::listener_socket({.length = 1, .limit = 10})).queue;
  // It is never empty, and a filter drops packets.
  CHECK(world.run(5, [&](int) { queue.head = ++queue.drops; }).empty());
  queue.length = 11;
  CHECK(world.run(5, [&](int) { queue.head = ++queue.drops; }) == Kinds{SocketTrouble::slow_accept});
  world.run(5, [](int) {});
  CHECK(world.troubles.at(0).symptom.kind == SocketTrouble::unaccepted);
}

}  // namespace kerntop
