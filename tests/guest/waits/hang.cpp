// Hangs with known culprits:  hang KIND FILE [COUNT]
// Each sets its trap, prints its own pid and the id of the owner, and falls into it on a line of input.
#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <array>
#include <fstream>
#include <random>

#include "tests/guest/waits/hang_support.hpp"

// Not in the namespace, so that its symbol is plain.
pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;

namespace workload {
namespace {

[[gnu::noinline]] void take_table_lock() { must(-pthread_mutex_lock(&table_lock)); }

void take_range(const char* path, int command) {
  struct flock range {};
  range.l_type = F_WRLCK;
  must(fcntl(open_for_locking(path), command, &range));
}

// The process that took the lock has gone.
void inherited_flock(const Arguments& arguments) {
  const int file = open_for_locking(arguments.text(0));
  const int taker = in_child(
      "taker", [&] { must(flock(file, LOCK_EX)); }, [] { _exit(0); });
  waitpid(taker, nullptr, 0);
  const int heir = in_child("holder", [] {});
  close(file);
  announce(heir);
  take_flock(arguments.text(0));
}

void lease(const Arguments& arguments) {
  close(open_for_locking(arguments.text(0)));
  announce(in_child("holder", [&] {
    signal(SIGIO, SIG_IGN);
    must(fcntl(must(open(arguments.text(0), O_RDONLY)), F_SETLEASE, F_RDLCK));
  }));
  open_for_locking(arguments.text(0));
}

void shared_mutex(const Arguments& /*arguments*/) {
  behind_child(special_mutex([](pthread_mutexattr_t* attributes) {
    pthread_mutexattr_setpshared(attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(attributes, PTHREAD_MUTEX_ROBUST);
  }));
}

void pi_mutex(const Arguments& /*arguments*/) {
  behind_thread(special_mutex([](pthread_mutexattr_t* attributes) {
    pthread_mutexattr_setprotocol(attributes, PTHREAD_PRIO_INHERIT);
  }));
}

void mutex_deadlock(const Arguments& /*arguments*/) {
  const Step take_other = special_mutex([](pthread_mutexattr_t*) {});
  take_table_lock();
  announce(in_thread(take_other, take_table_lock));
  take_other();
}

void flock_deadlock(const Arguments& arguments) {
  const std::string own = arguments.text(0);
  const int file = open_for_locking(own);
  must(flock(file, LOCK_EX));
  announce(in_child(
      "rival", [&] { close(file), take_flock(own + ".2"); }, [&] { take_flock(own); }));
  take_flock(own + ".2");
}

void await_reply(int channel, bool by_poll) {
  pollfd one{channel, POLLIN, 0};
  char byte = 0;
  must(by_poll ? poll(&one, 1, -1) : read(channel, &byte, 1));
}

void ask(int channel, bool by_poll) {
  must(write(channel, "?", 1));
  await_reply(channel, by_poll);
}

// With `moves`, the reader takes a byte now and then.
void full_pipe(bool moves) {
  std::array<int, 2> ends{};
  must(pipe(ends.data()));
  const int reader = in_child(
      "reader", [&] { close(ends[1]); },
      [&] {
        for (; moves; pause_for(0.1)) await_reply(ends[0], false);
      });
  close(ends[0]);
  announce(reader);
  flood(ends[1]);
}

struct Connection {
  int client;
  int server;
};

// To a child that does `serve` with the listening socket.
Connection connect_to_child(int family, int type, const char* path, const std::function<void(int)>& serve) {
  sockaddr_storage storage{};
  storage.ss_family = static_cast<sa_family_t>(family);
  if (family == AF_UNIX) std::string_view(path).copy(reinterpret_cast<sockaddr_un&>(storage).sun_path, 107);
  if (family == AF_INET) reinterpret_cast<sockaddr_in&>(storage).sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = family == AF_UNIX ? sizeof(sockaddr_un) : sizeof(sockaddr_in);
  const int listener = must(socket(family, type, 0));
  must(bind(listener, address, size));
  must(getsockname(listener, address, &size));
  if (type == SOCK_STREAM) must(listen(listener, 4));
  const int server = in_child(
      "server", [] {}, [&] { serve(listener); });
  close(listener);
  const int client = must(socket(family, type, 0));
  must(connect(client, address, size));
  return {client, server};
}

int accept_one(int listener) { return must(accept(listener, nullptr, nullptr)); }

// Of a server that reads nothing, or with "served", everything.
void client(int family, const Arguments& arguments) {
  const auto [channel, server] = connect_to_child(
      family, arguments.is(1, "datagrams") ? SOCK_DGRAM : SOCK_STREAM, arguments.text(0), [&](int listener) {
        if (arguments.is(1, "unaccepted") || arguments.is(1, "datagrams")) return;
        const int accepted = accept_one(listener);
        if (arguments.is(1, "served")) await_reply(accepted, false);
      });
  if (arguments.is(1, "late")) {
    // The reader is asleep long before there is a request.
    in_thread([] {},
              [server = server, channel = channel] {
                announce(server);
                must(write(channel, "?", 1));
              });
    await_reply(channel, false);
  }
  announce(server);
  if (arguments.is(1, "full") || arguments.is(1, "datagrams")) flood(channel);
  ask(channel, arguments.is(1, "poll"));
}

void vfork_parent(const Arguments& /*arguments*/) {
  announce(0);
  const auto child = [](void* /*nothing*/) -> int {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    keep_for_ever();
  };
  constexpr long kStackBytes = 65536;
  must(clone(child, map_anonymous(kStackBytes) + kStackBytes, CLONE_VM | CLONE_VFORK | SIGCHLD, nullptr));
}

bool has_waiter(const std::string& path) {
  struct stat file {};
  must(stat(path.c_str(), &file));
  std::ifstream locks("/proc/locks");
  for (std::string line; std::getline(locks, line);) {
    if (line.find("->") != std::string::npos &&
        line.find(fmt::format(":{} ", file.st_ino)) != std::string::npos)
      return true;
  }
  return false;
}

// Through a socket, a pthread mutex and a file lock, to a stopped process.
void chain(const Arguments& arguments) {
  const std::string path = arguments.text(0);
  const int backup = in_child("backup", [&] { take_flock(path); });
  kill(backup, SIGSTOP);
  const Connection connection =
      connect_to_child(AF_UNIX, SOCK_STREAM, (path + ".sock").c_str(), [&](int listener) {
        accept_one(listener);
        in_thread(take_table_lock, [&] {
          // A chain goes through the server's oldest wait, which must be the one for the mutex.
          for (long call = 0; call != SYS_futex; pause_for(0.05)) std::ifstream("/proc/self/syscall") >> call;
          take_flock(path);
        });
        take_table_lock();
      });
  // A wait that begins just after a request is taken to be that request's, so both are old by then.
  while (!has_waiter(path)) pause_for(0.02);
  pause_for(0.3);
  announce(backup);
  ask(connection.client, false);
}

// FILE COUNT: half of the threads wait for a mutex, and half for a file lock.
void crowd(const Arguments& arguments) {
  const std::string path = arguments.text(0);
  const int holder = in_child("holder", [&] { take_flock(path); });
  take_table_lock();
  const int file = open_for_locking(path);
  for (long index = 0; index < arguments.number(1); ++index)
    std::thread([=] { index % 2 == 0 ? take_table_lock() : void(flock(file, LOCK_EX)); }).detach();
  announce(holder);
}

const Workloads& hangs();

// FILE SECONDS: keeps many short hangs going at once. They need lines of input as any other does.
void churn(const Arguments& arguments) {
  constexpr std::array kKinds{"flock",        "posix_lock", "ofd_lock", "mutex", "pi_mutex",
                              "shared_mutex", "pipe",       "unix",     "tcp"};
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same hangs in each run
  std::array<int, 12> running{};
  for (long round = 0, end = now_ns() + arguments.nanoseconds(1); now_ns() < end; ++round, pause_for(0.03)) {
    int& slot = running.at(random() % running.size());
    if (slot != 0) kill(slot, SIGKILL), waitpid(slot, nullptr, 0);
    const char* kind = kKinds.at(random() % kKinds.size());
    slot = in_child(
        "hang", [] {},
        [&] { hangs().at(kind)(Arguments({fmt::format("{}.{}", arguments.text(0), round)})); });
  }
  _exit(0);
}

const Workloads& hangs() {
  static const Workloads all{
      {"flock", [](const Arguments& given) { behind_child([&] { take_flock(given.text(0)); }); }},
      {"posix_lock",
       [](const Arguments& given) { behind_child([&] { take_range(given.text(0), F_SETLKW); }); }},
      {"ofd_lock",
       [](const Arguments& given) { behind_child([&] { take_range(given.text(0), F_OFD_SETLKW); }); }},
      {"inherited_flock", inherited_flock},
      {"lease", lease},
      {"mutex", [](const Arguments&) { behind_thread(take_table_lock); }},
      {"pi_mutex", pi_mutex},
      {"shared_mutex", shared_mutex},
      {"mutex_deadlock", mutex_deadlock},
      {"flock_deadlock", flock_deadlock},
      {"pipe", [](const Arguments& given) { full_pipe(given.is(1, "moving")); }},
      {"unix", [](const Arguments& given) { client(AF_UNIX, given); }},
      {"tcp", [](const Arguments& given) { client(AF_INET, given); }},
      {"vfork", vfork_parent},
      {"chain", chain},
      {"crowd", crowd},
      {"churn", churn}};
  return all;
}

}  // namespace
}  // namespace workload

int main(int argc, char** argv) {
  workload::Workloads all = workload::hangs();
  all.merge(workload::user_lock_hangs());
  all.merge(workload::peer_hangs());
  if (const int status = workload::dispatch(all, argc, argv)) return status;
  workload::keep_for_ever();
}
