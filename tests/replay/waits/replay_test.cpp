// Replays the scenes of stage.py, as each kernel showed them.
#include <filesystem>
#include <random>
#include <set>

#include "base/bytes.hpp"
#include "tests/replay/waits/player.hpp"
#include "tests/unit/test.hpp"

namespace kerntop::replay {
namespace {

constexpr std::array kKernels{"5.10", "6.1", "6.12"};

enum Mark : uint8_t { kCertain = 0, kGuess = 1, kDeadlock = 2, kNotOn510 = 4, kUnownedBefore612 = 8 };

struct Answer {
  std::vector<std::string> scenes;
  std::string type;
  std::string words;  // a part of the first step
  int marks = kCertain;
  std::string culprit = "[unknown]";  // where the scene has no owner
};

// Linux 5.10 has no types for its modules, and its unix sockets do not point at their listener. Before
// Linux 6.4 page faults take mmap_lock, so the last reader that it remembers is the waiter.
const std::vector<Answer>& answers() {
  // clang-format off
  static const std::vector<Answer> all{
      {{"flock", "inherited_flock", "job"}, "flock", "for a lock on /scratch/"},
      {{"posix_lock"}, "posix_lock", "for a lock on /scratch/posix_lock"},
      {{"ofd_lock"}, "ofd_lock", "for a lock on /scratch/ofd_lock"},
      {{"lease"}, "lease", "for a lease on /scratch/lease"},
      {{"flock_deadlock"}, "flock", "for a lock on /scratch/", kDeadlock},
      {{"retry flock"}, "flock", "that it keeps trying"},
      {{"retry posix", "contained retry posix"}, "posix_lock", "that it keeps trying"},
      {{"sqlite delete"}, "posix_lock", "/scratch/delete.db that it keeps trying"},
      {{"sqlite wal"}, "posix_lock", "/scratch/wal.db-shm that it keeps trying"},
      {{"mutex", "contained mutex"}, "pthread_mutex", "for pthread mutex table_lock"},
      {{"pi_mutex", "shared_mutex", "contained shared_mutex", "timed_mutex"}, "pthread_mutex", "for pthread mutex "},
      {{"mutex_across_namespaces"}, "pthread_mutex", "for pthread mutex ", kGuess},
      {{"mutex_deadlock"}, "pthread_mutex", "for pthread mutex ", kDeadlock},
      {{"stdio_lock"}, "pthread_mutex", "for stdio lock "},
      {{"rwlock read", "rwlock write", "rwlock timed", "contained rwlock read"}, "pthread_rwlock", "for pthread rwlock config_lock"},
      {{"read_locked next", "read_locked queued"}, "pthread_rwlock", "for read-locked pthread rwlock config_lock", kGuess},
      {{"semaphore undo", "contained semaphore undo"}, "semaphore_set", "for System V semaphore semid 0[1]"},
      {{"semaphore plain", "semaphore dead"}, "semaphore_set", "for System V semaphore semid 0[1]", kGuess},
      {{"i_rwsem"}, "rwsem", "for i_rwsem of /scratch/written"},
      {{"f_pos_lock"}, "mutex", "for f_pos_lock of /scratch/written"},
      {{"mmap_lock"}, "rwsem", "for mmap_lock of api ", kGuess | kUnownedBefore612},
      {{"frozen", "exit"}, "percpu_rwsem", "for the frozen file system /scratch/frozen", kCertain, "[fsfreeze]"},
      {{"pipe", "pipeline"}, "pipe", "on the full pipe:["},
      {{"terminal full"}, "tty", "on the full terminal /dev/pts/"},
      {{"terminal paused"}, "tty", "whose output is paused", kGuess},
      {{"vfork"}, "vfork", "on vfork"},
      {{"parent command", "parent pipeline", "parent substitution", "parent timeout", "contained parent command"}, "child", "for its child"},
      {{"core dump"}, "coredump", "on its core dump's pipe:["},
      {{"fanotify"}, "fanotify", "for a fanotify verdict from"},
      {{"fuse"}, "fuse", "on the FUSE mount /scratch/fuse", kNotOn510},
      {{"page"}, "page", "for a page of /scratch/slow/page.once", kCertain, "[disk slow]"},
      {{"disk"}, "disk", "for a request", kCertain, "[disk slow]"},
      {{"journal"}, "journal", "for a journal commit", kNotOn510, "[disk slow]"},
      {{"suspended", "above_suspended"}, "device_mapper", "my-vg/data, which is suspended", kNotOn510, "[device-mapper my-vg/data]"},
      {{"thin"}, "device_mapper", "is out of space", kNotOn510, "[device-mapper pool]"},
      {{"multipath"}, "device_mapper", "has no path left", kNotOn510, "[device-mapper paths]"},
      {{"unix read", "unix poll", "unix full", "unix late", "unix datagrams"}, "socket", "unix:/scratch/unix-"},
      {{"unix unaccepted"}, "socket", "unix:/scratch/unix-", kNotOn510},
      {{"tcp read", "tcp poll", "tcp full", "tcp late", "tcp unaccepted"}, "socket", "tcp:127.0.0.1:"},
      {{"chain"}, "socket", "unix:/scratch/chain-", kGuess},
      {{"full server block", "full server epoll"}, "connect", "on the full accept queue of "},
      {{"deaf server block", "deaf server epoll"}, "socket", "on the closed window of "},
      {{"locking server block", "locking server epoll"}, "answer", "for an answer from"},
      {{"black hole block", "black hole epoll"}, "connect", "", kCertain, "[network 10.7.0.2:7000]"},
      {{"name server block", "name server epoll"}, "dns", "", kCertain, "[network 10.7.0.2:53]"},
      {{"musl"}, "dns", "", kGuess, "[network 10.7.0.2:53]"},
  };
  // clang-format on
  return all;
}

const std::vector<std::string>& healthy_scenes() {
  static const std::vector<std::string> all{
      "condition_variable",  "retry working", "semaphore pool",    "semaphore consumers", "semaphore unused",
      "semaphore accepting", "terminal read", "pipe moving",       "parent healthy",      "parent background",
      "unix served",         "tcp served",    "mute server block", "mute server epoll",   "musl listening"};
  return all;
}

WaitCapture capture_of(const std::string& kernel) {
  return WaitCapture::load(std::filesystem::path(__FILE__).parent_path() / "captures" / (kernel + ".gz"));
}

int32_t tid_of(const std::shared_ptr<const ChainLink>& link) { return link->task.thread->tid; }

const Chain* chain_from(const Waits& waits, int32_t tid) {
  const auto found =
      std::ranges::find(waits.chains, tid, [](const auto& chain) { return tid_of(chain->links[0]); });
  return found != waits.chains.end() ? found->get() : nullptr;
}

// A thread that polls with a time-out may have woken during a tick, which takes seconds in a guest.
const Chain* latest_chain_from(const std::vector<Waits>& ticks, int32_t tid) {
  const Chain* chain = nullptr;
  for (auto waits = ticks.rbegin(); chain == nullptr && waits != ticks.rend(); ++waits)
    chain = chain_from(*waits, tid);
  return chain;
}

void check_chain(const Chain& chain, const Answer& answer, int32_t owner, const std::string& culprit) {
  CHECK(chain.links[0]->type == answer.type);
  CHECK_THAT(chain.links[0]->phrase, Has(answer.words));
  CHECK(chain.certain == ((answer.marks & kGuess) == 0));
  CHECK(chain.deadlock == ((answer.marks & kDeadlock) != 0));
  if (chain.deadlock) {
    CHECK(tid_of(chain.links.at(1)) == owner);
  } else if (owner != 0) {
    CHECK((chain.ends_in_task() ? tid_of(chain.links.back()) : 0) == owner);
  } else {
    CHECK((chain.ends_in_task() ? "a task" : chain.end.row_name()) == culprit);
  }
}

// Loses some lines, and makes others garbage, or full of pointers that lead back or astray.
void damage(WaitCapture& capture, uint64_t one_in, std::mt19937_64& random) {
  for (WaitCapture::Tick& tick : capture.ticks) {
    for (auto& [address, line] : tick.lines) {
      if (random() % one_in != 0) continue;
      const uint64_t way = random() % 5;
      if (way == 0) line.clear();
      for (size_t at = 0; at < line.size(); at += sizeof address) {
        const std::array<uint64_t, 5> words{0, 0, random(), address + at,
                                            load<uint64_t>(&line[at]) + 8 * (random() % 64 + 1)};
        std::memcpy(&line[at], &words.at(way), sizeof address);
      }
    }
    for (auto& [place, words] : tick.words) {
      if (random() % one_in == 0)
        std::ranges::generate(words, [&] { return static_cast<uint32_t>(random()); });
    }
  }
}

// Each pair of a waiter and the process that it waits for, or the culprit that is no task.
std::set<std::pair<int32_t, std::string>> steps_of(const std::vector<Waits>& ticks, bool only_certain) {
  std::set<std::pair<int32_t, std::string>> steps;
  for (const Waits& waits : ticks) {
    for (const auto& chain : waits.chains) {
      if (only_certain && !chain->certain) continue;
      for (size_t index = 1; index < chain->links.size(); ++index)
        steps.emplace(tid_of(chain->links[index - 1]), std::to_string(chain->links[index]->task.thread->pid));
      // A device's name may be among what was damaged.
      if (chain->end.is_known())
        steps.emplace(tid_of(chain->links.back()), culprit_type_name(chain->end.type()));
    }
  }
  return steps;
}

}  // namespace

TEST_CASE("each captured wait is followed to its culprit, and no healthy scene is listed") {
  const std::string kernel = GENERATE(from_range(kKernels));
  const WaitCapture capture = capture_of(kernel);
  const std::vector<Waits> ticks = play_all(capture);
  for (const Answer& answer : answers()) {
    if (kernel == "5.10" && (answer.marks & kNotOn510) != 0) continue;
    const std::string culprit =
        kernel == "5.10" && answer.culprit == "[disk slow]" ? "[disk dm-0]" : answer.culprit;
    for (const std::string& scene : answer.scenes) {
      INFO(scene << " on " << kernel);
      const Chain* chain = latest_chain_from(ticks, capture.scenes.at(scene).victim);
      CHECK(chain != nullptr);
      const bool unowned = (answer.marks & kUnownedBefore612) != 0 && kernel != "6.12";
      if (chain != nullptr)
        check_chain(*chain, answer, unowned ? 0 : capture.scenes.at(scene).owner, culprit);
    }
  }
  for (const std::string& scene : healthy_scenes()) {
    INFO(scene << " on " << kernel);
    for (const Waits& waits : ticks) CHECK(chain_from(waits, capture.scenes.at(scene).victim) == nullptr);
  }
}

TEST_CASE(
    "a captured chain crosses a socket, a mutex and a file lock, and a lock's holder says what it does") {
  const std::string kernel = GENERATE(from_range(kKernels));
  const WaitCapture capture = capture_of(kernel);
  const Waits waits = play_all(capture).back();
  const Chain* chain = chain_from(waits, capture.scenes.at("chain").victim);
  REQUIRE((chain != nullptr && chain->links.size() == 4));
  CHECK(chain->links[1]->phrase == "for pthread mutex table_lock");
  CHECK(chain->links[2]->type == "flock");
  CHECK(chain->links[3]->condition == "stopped");

  if (kernel != "6.12") return;
  const int32_t api = capture.scenes.at("mmap_lock").victim;
  chain = chain_from(waits, api);
  REQUIRE((chain != nullptr && chain->links.size() == 2));
  CHECK(chain->links[0]->phrase == "for mmap_lock of api " + std::to_string(api));
  CHECK(chain->links[1]->condition == "reading /proc/" + std::to_string(api) + "/mem");
}

TEST_CASE("a damaged capture of waits gives no owner that is certain and wrong") {
  const std::string kernel = GENERATE(from_range(kKernels));
  const WaitCapture whole = capture_of(kernel);
  auto truth = steps_of(play_all(whole), false);
  // Damage may make a healthy client look stuck, but only behind its real server.
  // If that server's socket is lost, the chain ends at its address, as it does for one on another machine.
  for (const auto& [scene, cast] : whole.scenes) {
    truth.emplace(cast.victim, std::to_string(cast.owner));
    if (scene.starts_with("tcp") || scene.find(" server ") != std::string::npos)
      truth.emplace(cast.victim, "endpoint");
  }
  for (uint64_t seed = 0; seed < 16; ++seed) {
    std::mt19937_64 random(seed);
    WaitCapture damaged = whole;
    damage(damaged, uint64_t{2} << seed % 8, random);
    for (const auto& step : steps_of(play_all(damaged), true)) {
      INFO(kernel << ", seed " << seed << ": " << step.first << " waits for " << step.second);
      CHECK(truth.contains(step));
    }
  }
}

}  // namespace kerntop::replay
