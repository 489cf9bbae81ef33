// Hangs on glibc's locks, System V semaphores and file locks that are tried again and again, and their
// healthy look-alikes.
#include <sys/sem.h>
#include <sys/socket.h>

#include "tests/guest/waits/hang_support.hpp"

// Not in the namespace, so that its symbol is plain.
pthread_rwlock_t config_lock = PTHREAD_RWLOCK_INITIALIZER;

namespace workload {
namespace {

timespec tomorrow() { return {time(nullptr) + 86400, 0}; }

// A thread holds it for writing. WAY says how this one asks for it.
void rwlock(const Arguments& arguments) {
  announce(in_thread([] { pthread_rwlock_wrlock(&config_lock); }));
  const timespec limit = tomorrow();
  if (arguments.is(1, "read")) pthread_rwlock_rdlock(&config_lock);
  if (arguments.is(1, "write")) pthread_rwlock_wrlock(&config_lock);
  pthread_rwlock_timedrdlock(&config_lock, &limit);
}

// A thread holds it for reading, and waits for a file lock. With "queued", a writer is next and goes first.
void read_locked(const Arguments& arguments) {
  const std::string path = arguments.text(0);
  const int holder = in_child("holder", [&] { take_flock(path); });
  if (arguments.is(1, "queued")) config_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
  in_thread([] { pthread_rwlock_rdlock(&config_lock); }, [=] { take_flock(path); });
  announce(holder);
  const timespec limit = tomorrow();
  if (!arguments.is(1, "queued")) pthread_rwlock_timedwrlock(&config_lock, &limit);
  in_thread([] {}, [] { pthread_rwlock_wrlock(&config_lock); });
  for (; pthread_rwlock_tryrdlock(&config_lock) == 0; pause_for(0.01)) pthread_rwlock_unlock(&config_lock);
  pthread_rwlock_rdlock(&config_lock);
}

void stdio_lock(const Arguments& /*arguments*/) {
  behind_thread([] { flockfile(stderr); });
}

void timed_mutex(const Arguments& /*arguments*/) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  behind_thread([limit = tomorrow()] { pthread_mutex_timedlock(&mutex, &limit); });
}

// Two threads take turns at a lock, so that one always waits, but never for long.
void turns(const Arguments& arguments) {
  static pthread_mutex_t mutex;
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if (arguments.is(1, "robust")) pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  pthread_mutex_init(&mutex, &attributes);
  announce(0);
  in_threads(2, [&, limit = tomorrow()](long /*index*/) {
    for (;; pause_for(0.002)) {
      if (arguments.is(1, "rwlock")) {
        pthread_rwlock_wrlock(&config_lock), pause_for(0.02), pthread_rwlock_unlock(&config_lock);
      } else if (arguments.is(1, "stdio")) {
        flockfile(stderr), pause_for(0.02), funlockfile(stderr);
      } else {
        arguments.is(1, "timed") ? pthread_mutex_timedlock(&mutex, &limit) : pthread_mutex_lock(&mutex);
        pause_for(0.02), pthread_mutex_unlock(&mutex);
      }
    }
  });
}

// Starts a process that has the id 1 in a pid namespace of its own.
int as_first_process(const char* name, const Step& first, const Step& then) {
  const int own = must(open("/proc/self/ns/pid", O_RDONLY));
  const Pipe ready;
  must(unshare(CLONE_NEWPID));
  const int child = must(fork());
  if (child == 0) prctl(PR_SET_PDEATHSIG, SIGKILL), prctl(PR_SET_NAME, name), first(), ready.send(), then();
  must(setns(own, CLONE_NEWPID));
  ready.receive();
  return child;
}

void mutex_across_namespaces(const Arguments& /*arguments*/) {
  const Step take = special_mutex([](pthread_mutexattr_t* attributes) {
    pthread_mutexattr_setpshared(attributes, PTHREAD_PROCESS_SHARED);
  });
  const Pipe go;
  const int holder = as_first_process("holder", take, keep_for_ever);
  announce(holder, as_first_process(
                       "waiter", [] {}, [&] { go.receive(), take(); }));
  go.send();
}

// Its futex has counted some signals, and so may have any value.
void condition_variable(const Arguments& /*arguments*/) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
  in_thread([] {},
            [] {
              for (int count = 0; count < 3; ++count) pause_for(0.01), pthread_cond_signal(&condition);
            });
  announce(0);
  for (pthread_mutex_lock(&mutex);;) pthread_cond_wait(&condition, &mutex);
}

// The set goes away with its namespace.
void semaphore(const Arguments& arguments) {
  must(unshare(CLONE_NEWIPC));
  const int set = must(semget(IPC_PRIVATE, 2, 0600));
  const bool undoes = arguments.is(1, "undo") || arguments.is(1, "accepting") || arguments.is(1, "consumers");
  const Step take = [=] {
    sembuf down{1, -1, static_cast<short>(undoes ? SEM_UNDO : 0)};
    must(semop(set, &down, 1));
  };
  must(semctl(set, 1, SETVAL, arguments.is(1, "unused") ? 0 : 1));
  int owner = 0;
  if (arguments.is(1, "dead")) {
    waitpid(in_child("holder", take, [] { _exit(0); }), nullptr, 0);
  } else if (arguments.is(1, "pool") || arguments.is(1, "consumers")) {
    in_child("worker", take, take);
  } else if (arguments.is(1, "accepting")) {
    in_child("worker", take, [] {
      const int listener = must(socket(AF_UNIX, SOCK_STREAM, 0));
      const sockaddr any_name{AF_UNIX, {}};
      must(bind(listener, &any_name, sizeof any_name.sa_family)), must(listen(listener, 1));
      accept(listener, nullptr, nullptr);
    });
  } else {
    owner = in_child("holder", arguments.is(1, "unused") ? [] {} : take);
  }
  announce(owner);
  take();
}

// With "working", it has better things to do between its tries.
void retry(const Arguments& arguments) {
  const auto is_granted = [&](int file) {
    struct flock range {};
    range.l_type = F_WRLCK;
    return (arguments.is(1, "flock") ? flock(file, LOCK_EX | LOCK_NB) : fcntl(file, F_SETLK, &range)) == 0;
  };
  announce(in_child("holder", [&] { is_granted(open_for_locking(arguments.text(0))); }));
  const int sink = must(open("/dev/null", O_WRONLY));
  const std::string work(arguments.is(1, "working") ? 4096 : 20, 'x');
  for (;; pause_for(0.05)) {
    const int file = open_for_locking(arguments.text(0));
    if (is_granted(file)) return;
    close(file);
    must(write(sink, work.data(), work.size()));
  }
}

}  // namespace

Workloads user_lock_hangs() {
  return {{"rwlock", rwlock},
          {"read_locked", read_locked},
          {"stdio_lock", stdio_lock},
          {"timed_mutex", timed_mutex},
          {"turns", turns},
          {"mutex_across_namespaces", mutex_across_namespaces},
          {"condition_variable", condition_variable},
          {"semaphore", semaphore},
          {"retry", retry}};
}

}  // namespace workload
