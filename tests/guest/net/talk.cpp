// Servers and clients with known habits. All but `exchange` and `answer` are event loops that never sleep
// long. An address is tcp:HOST:PORT, mptcp:HOST:PORT or unix:PATH.
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "tests/guest/workload_support.hpp"

namespace {

using workload::Arguments;
using workload::must;
using workload::now_ns;
using workload::say;

constexpr int kTurnMs = 40;
constexpr long kRequestBytes = 100;
constexpr long kAnswerBytes = 3000;
std::array<char, 65536> buffer;

struct Address {
  explicit Address(const std::string& text) {
    const size_t first = text.find(':');
    const size_t last = text.rfind(':');
    if (text.starts_with("unix:")) {
      sockaddr_un path{AF_UNIX, {}};
      text.copy(path.sun_path, sizeof path.sun_path - 1, first + 1);
      std::memcpy(&storage, &path, size = sizeof path);
      return;
    }
    protocol = text.starts_with("mptcp:") ? IPPROTO_MPTCP : 0;
    addrinfo hints{};
    hints.ai_flags = AI_NUMERICHOST;
    addrinfo* found = nullptr;
    must(getaddrinfo(text.substr(first + 1, last - first - 1).c_str(), &text[last + 1], &hints, &found));
    std::memcpy(&storage, found->ai_addr, size = found->ai_addrlen);
    freeaddrinfo(found);
  }

  [[nodiscard]] sockaddr* raw() { return reinterpret_cast<sockaddr*>(&storage); }
  [[nodiscard]] int port() { return ntohs(reinterpret_cast<sockaddr_in*>(&storage)->sin_port); }
  [[nodiscard]] int open(int flags) const {
    return must(socket(storage.ss_family, SOCK_STREAM | flags, protocol));
  }

  // Afterwards it has the port that was chosen.
  int listen_with(int backlog, int flags) {
    const int fd = open(flags);
    must(bind(fd, raw(), size));
    must(listen(fd, backlog));
    must(getsockname(fd, raw(), &size));
    return fd;
  }

  int connect_with(int flags) {
    const int fd = open(flags);
    // To fail is what some tests are about.
    static_cast<void>(connect(fd, raw(), size));
    return fd;
  }

  sockaddr_storage storage{};
  socklen_t size = 0;
  int protocol = 0;
};

// One turn with one connection, by a habit: hold, sip, drain, flood, trickle or echo.
void take_turn(int fd, const std::string& habit) {
  constexpr size_t kSipBytes = 200;
  constexpr size_t kTrickleBytes = 4000;
  if (habit == "sip") recv(fd, buffer.data(), kSipBytes, 0);
  if (habit == "trickle") send(fd, buffer.data(), kTrickleBytes, MSG_NOSIGNAL);
  while (habit == "flood" && send(fd, buffer.data(), buffer.size(), MSG_NOSIGNAL) > 0) continue;
  while ((habit == "drain" || habit == "echo") && recv(fd, buffer.data(), buffer.size(), 0) > 0) {
    if (habit == "echo") send(fd, buffer.data(), 1, MSG_NOSIGNAL);
  }
}

// Only those that wait to read are in the epoll set, so no chain leads from a thread to the others.
void watch(int epoll, int fd, const Arguments& arguments) {
  if (!arguments.is(2, "ask") && !arguments.is(2, "drain") && !arguments.is(2, "echo")) return;
  epoll_event event{EPOLLIN | EPOLLET, {}};
  must(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event));
}

void await_turn(int epoll) {
  epoll_event event{};
  epoll_wait(epoll, &event, 1, kTurnMs);
}

// serve ADDRESS BACKLOG HABIT, where the habit may also be `absent`, which accepts nothing.
void serve(const Arguments& arguments) {
  Address address(arguments.text(0));
  const int listener = address.listen_with(static_cast<int>(arguments.number(1)), SOCK_NONBLOCK);
  const int epoll = must(epoll_create1(0));
  watch(epoll, listener, arguments);
  say(fmt::format(R"({{"port": {}}})", address.port()));
  for (std::vector<int> fds;; await_turn(epoll)) {
    for (int fd = 0;
         !arguments.is(2, "absent") && (fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;)
      watch(epoll, fds.emplace_back(fd), arguments);
    for (const int fd : fds) take_turn(fd, arguments.text(2));
  }
}

// call ADDRESS COUNT HABIT, where the habit may also be `ask`, which sends one request, or `retry`, which
// soon gives up and connects again.
void call(const Arguments& arguments) {
  constexpr long kPatienceNs = 700'000'000;
  Address address(arguments.text(0));
  const int epoll = must(epoll_create1(0));
  std::vector<int> fds(static_cast<size_t>(arguments.number(1)));
  for (int& fd : fds) {
    watch(epoll, fd = address.connect_with(arguments.is(2, "ask") ? 0 : SOCK_NONBLOCK), arguments);
    if (arguments.is(2, "ask")) must(send(fd, buffer.data(), kRequestBytes, 0));
  }
  say("{}");
  for (long began_ns = now_ns();; await_turn(epoll)) {
    for (const int fd : fds) take_turn(fd, arguments.text(2));
    if (!arguments.is(2, "retry") || now_ns() - began_ns < kPatienceNs) continue;
    for (int& fd : fds) {
      close(fd);
      fd = address.connect_with(SOCK_NONBLOCK);
    }
    began_ns = now_ns();
  }
}

// answer ADDRESS BACKLOG: answers each request of one client after another.
void answer(const Arguments& arguments) {
  Address address(arguments.text(0));
  const int listener = address.listen_with(static_cast<int>(arguments.number(1)), 0);
  say(fmt::format(R"({{"port": {}}})", address.port()));
  for (;;) {
    const int fd = must(accept(listener, nullptr, nullptr));
    while (recv(fd, buffer.data(), kRequestBytes, MSG_WAITALL) > 0)
      must(send(fd, buffer.data(), kAnswerBytes, 0));
    close(fd);
  }
}

// exchange ADDRESS CONNECTIONS REQUESTS: at each line of input. Connections end in turn by a close, a half
// close and a reset.
void exchange(const Arguments& arguments) {
  Address address(arguments.text(0));
  for (say("{}");;) {
    workload::await_line();
    long sent = 0;
    long received = 0;
    long failed = 0;
    for (long made = 0; made < arguments.number(1); ++made) {
      const int fd = address.open(0);
      const bool connected = connect(fd, address.raw(), address.size) == 0;
      failed += connected ? 0 : 1;
      for (long request = 0; connected && request < arguments.number(2); ++request) {
        sent += must(send(fd, buffer.data(), kRequestBytes, 0));
        received += must(recv(fd, buffer.data(), kAnswerBytes, MSG_WAITALL));
      }
      const linger abrupt{1, 0};
      if (made % 3 == 1 && shutdown(fd, SHUT_WR) == 0) recv(fd, buffer.data(), 1, 0);
      if (made % 3 == 2) must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &abrupt, sizeof abrupt));
      close(fd);
    }
    say(fmt::format(R"({{"sent": {}, "received": {}, "failed": {}}})", sent, received, failed));
  }
}

// pairs COUNT: both ends of idle connections that have each had a request and its answer. At each line of
// input, one more of them is filled and never read.
void pairs(const Arguments& arguments) {
  rlimit files{};
  must(getrlimit(RLIMIT_NOFILE, &files));
  files.rlim_cur = files.rlim_max;
  must(setrlimit(RLIMIT_NOFILE, &files));
  Address address("tcp:127.0.0.1:0");
  const int listener = address.listen_with(1, 0);
  std::vector<int> clients(static_cast<size_t>(arguments.number(0)));
  for (int& client : clients) {
    client = address.connect_with(0);
    const int server = must(accept(listener, nullptr, nullptr));
    for (const auto& [from, to] : {std::pair(client, server), std::pair(server, client)}) {
      must(send(from, buffer.data(), 1, 0));
      must(recv(to, buffer.data(), 1, 0));
    }
  }
  say(fmt::format(R"({{"port": {}}})", address.port()));
  for (const int client : clients) {
    workload::await_line();
    must(fcntl(client, F_SETFL, O_NONBLOCK));
    take_turn(client, "flood");
    say("{}");
  }
  workload::await_line();
}

}  // namespace

int main(int argc, char** argv) {
  return workload::dispatch(
      {{"serve", serve}, {"call", call}, {"answer", answer}, {"exchange", exchange}, {"pairs", pairs}}, argc,
      argv);
}
