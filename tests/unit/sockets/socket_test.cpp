#include <netinet/in.h>

#include "collectors/sockets/tcp_alarms.hpp"
#include "tests/unit/sockets/sockets.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

// It connected, sent 100 bytes and received 300, and its sequence numbers have wrapped around meanwhile.
socket_record settled_record() {
  socket_record record{.bytes_acked = 101, .bytes_received = 300, .bytes_sent = 100, .jiffies = 5000};
  record.snd_una = record.snd_nxt = record.write_seq = 50;
  record.rcv_nxt = record.copied_seq = 200;
  record.snd_wnd = 65535;
  record.mss_cache = 1448;
  record.family = AF_INET;
  record.protocol = IPPROTO_TCP;
  record.state = SOCKET_ESTABLISHED;
  return record;
}

Socket decoded(const socket_record& record) { return Socket::decode(record, 100 * kSecond, kMillisecond); }

}  // namespace

TEST_CASE("sockets are named alike in IPv4, mapped and IPv6 forms") {
  const std::string mapped = std::string(10, 0) + "\xff\xff\x7f" + std::string{0, 0, 1};
  CHECK(tcp_name(SocketAddress::of(mapped, 80)) == "tcp:127.0.0.1:80");
  CHECK(SocketAddress::of(mapped, 80).is_loopback());
  CHECK(udp_name(SocketAddress::of(std::string(15, 0) + "\1", 53)) == "udp:[::1]:53");
  CHECK(SocketAddress::of(std::string(4, 0), 1).is_any());
  CHECK(unix_name(std::string("/a\0junk", 7), 5) == "unix:/a");
  CHECK(unix_name("", 5) == "unix:[5]");
}

TEST_CASE("figures that were read in the middle of a send are known to be torn") {
  socket_record record = settled_record();
  CHECK_FALSE(Socket::is_torn(record));
  record.bytes_acked = 100;
  CHECK_FALSE(Socket::is_torn(record));
  record.bytes_sent += 3000;
  CHECK(Socket::is_torn(record));
}

TEST_CASE("which end a socket is, is a guess in the middle of a send, unless it has a listener's limit") {
  socket_record record = settled_record();
  record.bytes_acked -= GENERATE(0, 1);
  CHECK_FALSE(decoded(record).end_is_guessed);
  const uint32_t sending = GENERATE(1, 3000);
  record.bytes_sent += sending;
  record.write_seq += sending;
  CHECK(decoded(record).end_is_guessed);
  record.max_ack_backlog = 16;
  CHECK_FALSE(decoded(record).end_is_guessed);
}

TEST_CASE("a socket's bytes leave out its SYN and FIN, whichever end it is") {
  socket_record record = settled_record();
  const bool accepted = GENERATE(false, true);
  const bool closed = GENERATE(false, true);
  record.bytes_acked -= accepted ? 1 : 0;
  if (closed) {
    record.state = SOCKET_LAST_ACK;
    record.flags = SOCKET_GOT_FIN;
    record.snd_nxt = ++record.write_seq;
    ++record.bytes_received;
    ++record.rcv_nxt;
  }
  const Socket socket = decoded(record);
  CHECK(std::tuple(socket.accepted, socket.sent_bytes, socket.received_bytes) ==
        std::tuple(accepted, 100, 300));
  CHECK(std::pair(socket.queued_bytes, socket.unread_bytes) == std::pair<Value, Value>(0, 0));
}

TEST_CASE("a socket's last speaker is known though both spoke in one tick, and after a keep-alive probe") {
  socket_record record = settled_record();
  record.lsndtime = record.lrcvtime = record.rcv_tstamp = 1000;
  CHECK(decoded(record).spoke_last == Socket::Speaker::peer);
  record.snd_wl1 = record.rcv_nxt;
  CHECK(decoded(record).unanswered_ns() == 4 * kSecond);
  record.rcv_tstamp = 4000;
  CHECK(decoded(record).spoke_last == Socket::Speaker::peer);
  record.pingpong = 1;
  CHECK(decoded(record).spoke_last == Socket::Speaker::self);
}

TEST_CASE("a socket that cannot get a segment out has no closed window") {
  socket_record record = settled_record();
  record.write_seq += 5000;
  CHECK(decoded(record).obstacle == Socket::Obstacle::none);
  record.pending_timer = 3;
  CHECK(decoded(record).obstacle == Socket::Obstacle::no_acknowledgement);
  record.snd_wnd = 100;
  CHECK(decoded(record).obstacle == Socket::Obstacle::closed_window);
  record.family = AF_VSOCK;
  CHECK(decoded(record).kind == Socket::Kind::other);
}

TEST_CASE("a socket that listens on all addresses serves only clients that can be shown to reach it") {
  Socket listener = made_up::listener_socket();
  listener.local = SocketAddress::of({}, 80);
  const Socket client = made_up::client_socket();
  CHECK_FALSE(listener.serves(client));
  listener.queue.head = 1;
  listener.remote = made_up::address(2, 0);
  CHECK(listener.serves(client));
}

TEST_CASE("sockets' alarms are added up from the kernel's counts, by name") {
  CHECK(TcpAlarms::count_in(
            "TcpExt: TW TCPTimeouts TCPFastRetrans\nTcpExt: 100 2 3\nIpExt: InNoRoutes\nIpExt: 9\n") == 5);
  CHECK(TcpAlarms::count_in("") == 0);
}

}  // namespace kerntop
