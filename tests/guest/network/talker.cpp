// Servers and clients that behave in one known way until they are ended. Each prints {} when it is ready.
//
//   talker serve ADDRESS NAME MANNER [FILE]
//   talker call ADDRESS NAME MANNER block|poll|select|epoll|uring [FILE]
//   talker churn PORT PAIRS
//   talker hold FILE NAME
//   talker line FOLDER LENGTH
//
// An ADDRESS is unix:PATH, or tcp:, mptcp: or udp: and then HOST:PORT.
#include <fmt/core.h>
#include <linux/io_uring.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "tests/guest/workload_support.hpp"

// The tests look for this name.
extern "C" __attribute__((noinline)) void hash_password(long rounds) {
  for (volatile long round = 0; round < rounds;) round = round + 1;
}

namespace workload {
namespace {

class Address {
 public:
  explicit Address(const std::string& text) : scheme_(text.substr(0, text.find(':'))) {
    const std::string rest = text.substr(scheme_.size() + 1);
    if (scheme_ == "unix") {
      storage_.ss_family = AF_UNIX;
      rest.copy(reinterpret_cast<sockaddr_un&>(storage_).sun_path, sizeof(sockaddr_un::sun_path) - 1);
      return;
    }
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
    addrinfo* found = nullptr;
    const size_t colon = rest.rfind(':');
    if (getaddrinfo(rest.substr(0, colon).c_str(), &rest[colon + 1], &hints, &found) != 0) _exit(2);
    std::memcpy(&storage_, found->ai_addr, size_ = found->ai_addrlen);
    freeaddrinfo(found);
  }

  [[nodiscard]] int open() const {
    constexpr int kMultipath = 262;
    return must(socket(storage_.ss_family, scheme_ == "udp" ? SOCK_DGRAM : SOCK_STREAM,
                       scheme_ == "mptcp" ? kMultipath : 0));
  }
  [[nodiscard]] int bound() const {
    const int channel = open();
    const int yes = 1;
    setsockopt(channel, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes);
    must(bind(channel, raw(), size_));
    return channel;
  }
  [[nodiscard]] int listen_with(int backlog) const {
    const int listener = bound();
    if (scheme_ != "udp") must(listen(listener, backlog));
    return listener;
  }
  [[nodiscard]] bool reach_with(int channel) const { return connect(channel, raw(), size_) == 0; }

 private:
  [[nodiscard]] const sockaddr* raw() const { return reinterpret_cast<const sockaddr*>(&storage_); }

  std::string scheme_;
  sockaddr_storage storage_{};
  socklen_t size_ = sizeof(sockaddr_un);
};

[[noreturn]] void rest() {
  for (;;) pause();
}

bool take(int channel, size_t most = 4096) {
  std::string bytes(most, 0);
  return read(channel, bytes.data(), most) > 0;
}

bool give(int channel, const std::string& bytes) {
  return send(channel, bytes.data(), bytes.size(), MSG_NOSIGNAL) > 0;
}

void lock_file(const char* path) { must(flock(must(open(path, O_RDWR | O_CREAT, 0600)), LOCK_EX)); }

// Submits one poll request to a new io_uring, and waits for it.
void await_in_ring(int channel, short events) {
  io_uring_params params{};
  const int ring = static_cast<int>(must(syscall(SYS_io_uring_setup, 1, &params)));
  const auto map = [&](off_t part) {
    return mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
  };
  auto* request = static_cast<io_uring_sqe*>(map(IORING_OFF_SQES));
  request->opcode = IORING_OP_POLL_ADD;
  request->fd = channel;
  request->poll_events = static_cast<uint16_t>(events);
  static_cast<uint32_t*>(map(IORING_OFF_SQ_RING))[params.sq_off.tail / sizeof(uint32_t)] = 1;
  for (int submitted = 1;
       syscall(SYS_io_uring_enter, ring, submitted, 1, IORING_ENTER_GETEVENTS, nullptr, 0) < 0;)
    submitted = 0;
  close(ring);
}

// Like a real event loop, these watch something else too, and wake too often for any one sleep to be noticed.
void await(const std::string& way, int channel, short events) {
  constexpr int kTimeoutMs = 80;
  static const int other = [] {
    std::array<int, 2> ends{};
    must(pipe(ends.data()));
    return ends[0];
  }();
  if (way == "uring") await_in_ring(channel, events);
  std::array<pollfd, 2> polled{{{other, POLLIN, 0}, {channel, events, 0}}};
  while (way == "poll" && poll(polled.data(), polled.size(), kTimeoutMs) <= 0) {
  }
  for (bool ready = way != "select"; !ready;) {
    std::array<fd_set, 2> sets{};
    FD_SET(other, &sets[0]);
    FD_SET(channel, &sets[events == POLLIN ? 0 : 1]);
    timeval timeout{0, kTimeoutMs * 1000L};
    ready = select(std::max(other, channel) + 1, &sets[0], &sets[1], nullptr, &timeout) > 0;
  }
  if (way != "epoll") return;
  const int set = must(epoll_create1(0));
  epoll_event event{static_cast<uint32_t>(events), {}};
  must(epoll_ctl(set, EPOLL_CTL_ADD, channel, &event));
  while (epoll_wait(set, &event, 1, kTimeoutMs) <= 0) {
  }
  close(set);
}

std::atomic<bool> has_fallen_silent;

// Serves one connection at a time.
void serve_one(int channel, const Arguments& arguments) {
  const auto is = [&](const char* manner) { return arguments.is(2, manner); };
  if (is("deaf")) rest();
  if (is("greeting")) give(channel, "unasked");
  while (is("pouring") && give(channel, std::string(4096, 'x'))) {
  }
  while (take(channel)) {
    if (is("locking")) lock_file(arguments.text(3));
    if (is("spinning")) hash_password(INT64_MAX);
    if (is("slow")) hash_password(100'000'000);
    if ((is("answering") || is("slow")) && !has_fallen_silent) give(channel, "!");
  }
  close(channel);
}

void serve(const Arguments& arguments) {
  prctl(PR_SET_NAME, arguments.text(1));
  signal(SIGUSR1, [](int /*signal*/) { has_fallen_silent = true; });
  const int listener = Address(arguments.text(0)).listen_with(arguments.is(2, "full") ? 1 : 64);
  say("{}");
  if (arguments.is(2, "full") || arguments.is(2, "absent")) rest();
  for (;;) serve_one(must(accept(listener, nullptr, nullptr)), arguments);
}

void converse(int channel, const Arguments& arguments) {
  const auto is = [&](const char* manner) { return arguments.is(2, manner); };
  const std::string way = arguments.text(3);
  while (is("flooding")) {
    await(way, channel, POLLOUT);
    give(channel, std::string(65536, 'x'));
  }
  for (; is("sipping"); pause_for(0.5)) take(channel, 1024);
  for (; is("shipping"); pause_for(0.7)) give(channel, "all is well\n");
  if (!is("listening")) give(channel, "?");
  await(way, channel, POLLIN);
  take(channel);
  while (is("pooled")) {
    await(way, channel, POLLIN);
    take(channel);
  }
}

// With FILE, it holds a lock on that meanwhile. One that is "late" asks after a line of input.
void call(const Arguments& arguments) {
  prctl(PR_SET_NAME, arguments.text(1));
  if (arguments.size() > 4) lock_file(arguments.text(4));
  const Address address(arguments.text(0));
  if (!arguments.is(2, "late")) say("{}");
  for (;;) {
    const int channel = address.open();
    const int yes = 1;
    // Keep-alive probes disturb the record of who spoke last.
    if (arguments.is(2, "pooled")) {
      setsockopt(channel, SOL_SOCKET, SO_KEEPALIVE, &yes, sizeof yes);
      setsockopt(channel, IPPROTO_TCP, TCP_KEEPIDLE, &yes, sizeof yes);
    }
    if (!arguments.is(3, "block")) must(fcntl(channel, F_SETFL, O_NONBLOCK));
    if (!address.reach_with(channel)) await(arguments.text(3), channel, POLLOUT);
    if (arguments.is(2, "late")) await_go();
    converse(channel, arguments);
    for (; arguments.is(2, "chatting"); pause_for(0.02)) converse(channel, arguments);
    close(channel);
  }
}

// For ever asks a new child, which leaves the request unread for a while, on the same pair of ports. It
// prints each child's pid.
[[noreturn]] void churn_pair(const std::string& host, long port) {
  const Address server(fmt::format("{}:{}", host, port));
  const Address client(fmt::format("{}:{}", host, port + 1));
  const int own = getpid();
  for (long round = 0;; ++round) {
    const int listener = server.listen_with(4);
    const int child = must(fork());
    if (child == 0) {
      // Its client may be ended before it connects.
      close(STDOUT_FILENO);
      alarm(10);
      pause_for(round % 2 == 0 ? 0 : 0.3);
      const int accepted = accept(listener, nullptr, nullptr);
      const linger at_once{1, 0};
      setsockopt(accepted, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
      pause_for(0.1 + 0.07 * static_cast<double>((round + port) % 9));
      _exit(0);
    }
    close(listener);
    say(fmt::format(R"({{"pid": {}, "owner": {}}})", own, child));
    const int channel = client.bound();
    if (server.reach_with(channel) && give(channel, "?")) take(channel);
    close(channel);
    waitpid(child, nullptr, 0);
  }
}

// Each pair has a loopback address of its own, and all have the same ports.
void churn(const Arguments& arguments) {
  for (long pair = 0; pair < arguments.number(1); ++pair) {
    if (must(fork()) != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    churn_pair(fmt::format("tcp:127.0.9.{}", pair + 1), arguments.number(0));
  }
  await_line();
}

// Processes of which each holds one lock, and waits for that of the one before. This one is the root.
void line(const Arguments& arguments) {
  const auto path = [&](long place) { return fmt::format("{}/{}", arguments.text(0), place); };
  const Pipe has_locked;
  int last = 0;
  const Pipe may_wait;
  for (long place = 1; place < arguments.number(1); ++place) {
    last = must(fork());
    if (last == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      lock_file(path(place).c_str());
      has_locked.send();
      may_wait.receive();
      lock_file(path(place - 1).c_str());
      _exit(0);
    }
    has_locked.receive();
  }
  lock_file(path(0).c_str());
  for (long place = 1; place < arguments.number(1); ++place) may_wait.send();
  say(fmt::format(R"({{"last": {}}})", last));
  rest();
}

void hold(const Arguments& arguments) {
  prctl(PR_SET_NAME, arguments.text(1));
  say("{}");
  lock_file(arguments.text(0));
  say("{}");
  rest();
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  return workload::dispatch({{"serve", workload::serve},
                             {"call", workload::call},
                             {"churn", workload::churn},
                             {"hold", workload::hold},
                             {"line", workload::line}},
                            argc, argv);
}
