// The lock manager's tables, read as pg_blocking_pids reads them.
#include "collectors/userspace/runtimes/postgres/locks.hpp"

#include <set>

#include "base/flat_map.hpp"

namespace kerntop::postgres {
namespace {

constexpr std::array kLayouts{Layout{13, 52, 48, 96, 684},  Layout{14, 64, 60, 112, 712},
                              Layout{15, 64, 60, 112, 712}, Layout{16, 64, 60, 112, 712},
                              Layout{17, 60, 72, 112, 712}, Layout{18, 60, 72, 112, 712}};

// These three are the same in all those versions. A list's link is two pointers, of which the second leads
// on.
struct LockTag {
  std::array<uint32_t, 3> ids;
  uint16_t small_id;
  uint8_t type;
  uint8_t method;
};
constexpr uint64_t kLockClaims = 24;
constexpr uint64_t kLockQueue = 40;
// A PROCLOCK: what one backend holds of one lock.
struct Claim {
  uint64_t lock;
  uint64_t backend;
  uint64_t group_leader;
  uint32_t held_modes;
  uint32_t released_modes;
};

constexpr size_t kMostBackends = 20'000;
constexpr uint32_t kReadingFromClient = 0x06000000;

struct Mode {
  const char* name;
  uint32_t conflicts;  // a bit for each mode, by its number
};
constexpr std::array kModes{Mode{"", 0},
                            Mode{"AccessShareLock", 0b100000000},
                            Mode{"RowShareLock", 0b110000000},
                            Mode{"RowExclusiveLock", 0b111100000},
                            Mode{"ShareUpdateExclusiveLock", 0b111110000},
                            Mode{"ShareLock", 0b111011000},
                            Mode{"ShareRowExclusiveLock", 0b111111000},
                            Mode{"ExclusiveLock", 0b111111100},
                            Mode{"AccessExclusiveLock", 0b111111110}};

struct TagType {
  const char* name;  // as in pg_locks
  const char* words;
  size_t ids;  // how many of the tag's ids mean something
};
// The key of an advisory lock is the application's data, so only its database is shown.
constexpr std::array kTagTypes{TagType{"relation", "a table lock", 2},
                               TagType{"extend", "a lock to extend a table", 2},
                               TagType{"frozenid", "a database lock", 1},
                               TagType{"page", "a page lock", 3},
                               TagType{"tuple", "a row lock", 4},
                               TagType{"transactionid", "a row lock", 1},
                               TagType{"virtualxid", "a lock on a transaction", 2},
                               TagType{"spectoken", "a row lock", 2},
                               TagType{"object", "an object lock", 3},
                               TagType{"userlock", "a user lock", 1},
                               TagType{"advisory", "an advisory lock", 1},
                               TagType{"applytransaction", "a replication lock", 3}};

struct Backend {
  int32_t pid = 0;
  uint64_t wait_lock = 0;
  uint64_t wait_claim = 0;
  uint32_t wait_mode = 0;
  bool in_transaction = false;
  bool reads_from_client = false;
};

class LockWalk {
 public:
  LockWalk(Memory& shared, const Layout& layout) : shared_(shared), layout_(layout) {}

  void start_from(uint64_t backend) {
    for (next_.push_back(backend); !next_.empty() && waits_.size() < kMostBackends;) {
      const uint64_t address = next_.back();
      next_.pop_back();
      unless_torn([&] { return add_lock(backend_at(address).wait_lock); });
    }
  }
  std::vector<ProgramWait> take() { return std::move(waits_); }

 private:
  const Backend& backend_at(uint64_t address) {
    if (const auto known = backends_.find(address); known != backends_.end()) return known->second;
    const std::string bytes = shared_.read_all(address, layout_.wait_event + sizeof(uint32_t));
    const char* wait = &bytes[layout_.wait_lock];
    return backends_[address] = {load<int32_t>(&bytes[layout_.pid]),
                                 load<uint64_t>(wait),
                                 load<uint64_t>(wait + 8),
                                 load<uint32_t>(wait + 16),
                                 load<uint32_t>(&bytes[layout_.local_transaction]) != 0,
                                 load<uint32_t>(&bytes[layout_.wait_event]) == kReadingFromClient};
  }

  // The addresses of the links of a circular list. Throws Failure if they do not point back at each other.
  std::vector<uint64_t> links_of(uint64_t head) {
    using Link = std::array<uint64_t, 2>;
    std::vector<uint64_t> links;
    for (uint64_t previous = head, at = shared_.get<Link>(head)[1]; at != head;) {
      const auto link = shared_.get<Link>(at);
      if (link[0] != previous || links.size() == kMostBackends) fail("a list has changed");
      links.push_back(at);
      previous = std::exchange(at, link[1]);
    }
    return links;
  }

  // One who holds the lock in a conflicting mode or, failing that, the first ahead in the queue who asks for
  // one. Members of one parallel query do not block each other.
  uint64_t blocker_of(uint64_t waiter, const std::vector<Claim>& holders, const std::vector<uint64_t>& queue,
                      FlatMap<uint64_t>& groups) {
    const uint32_t conflicts = kModes.at(backend_at(waiter).wait_mode).conflicts;
    const uint64_t group = groups[waiter];
    for (const Claim& holder : holders) {
      if ((holder.held_modes & conflicts) != 0 && holder.group_leader != group) return holder.group_leader;
    }
    for (const uint64_t ahead : queue) {
      if (ahead == waiter) break;
      if ((conflicts >> backend_at(ahead).wait_mode & 1U) != 0 && groups[ahead] != group)
        return groups[ahead];
    }
    return 0;
  }

  ProgramWait describe(const Backend& waiter, const LockTag& tag, uint64_t blocker) {
    const TagType& type = kTagTypes.at(tag.type);
    std::string ids;
    for (size_t index = 0; index < type.ids; ++index)
      ids += fmt::format("{}{}", index == 0 ? " " : "/", index < 3 ? tag.ids.at(index) : tag.small_id);
    ProgramWait wait{
        waiter.pid, &waits::postgres_lock, mix(mix(waiter.wait_lock, waiter.wait_mode), hash_text(ids)),
        type.name + ids + " " + kModes.at(waiter.wait_mode).name, std::string("for ") + type.words};
    if (blocker == 0) return wait;
    const Backend& holder = backend_at(blocker);
    wait.holder = holder.pid;
    wait.holder_awaits_client = holder.reads_from_client;
    if (holder.pid == 0) wait.phrase += " of a prepared transaction";
    if (holder.reads_from_client) wait.condition = holder.in_transaction ? "idle in a transaction" : "idle";
    next_.push_back(blocker);
    return wait;
  }

  bool add_lock(uint64_t lock) {
    if (lock == 0 || !seen_locks_.insert(lock).second) return false;
    const auto tag = shared_.get<LockTag>(lock);
    if (tag.type >= kTagTypes.size()) fail("that is no lock");
    std::vector<Claim> holders;
    FlatMap<uint64_t> groups;
    FlatMap<uint64_t> claims;
    for (const uint64_t link : links_of(lock + kLockClaims)) {
      const auto claim = shared_.get<Claim>(link - sizeof(Claim));
      if (claim.lock != lock) fail("a lock has changed");
      groups[claim.backend] = claim.group_leader;
      claims[claim.backend] = link - sizeof(Claim);
      if (claim.held_modes != 0) holders.push_back(claim);
    }
    // The one to look at is the one that nobody keeps waiting.
    std::stable_partition(holders.begin(), holders.end(),
                          [&](const Claim& claim) { return backend_at(claim.backend).wait_lock == 0; });
    const std::vector<uint64_t> queue = links_of(lock + kLockQueue);
    for (const uint64_t address : queue) {
      const Backend& waiter = backend_at(address);
      if (waiter.wait_lock != lock || waiter.wait_claim != claims[address] ||
          waiter.wait_mode - 1 >= kModes.size() - 1)
        fail("a queue has changed");
    }
    for (const uint64_t address : queue)
      waits_.push_back(describe(backend_at(address), tag, blocker_of(address, holders, queue, groups)));
    return true;
  }

  Memory& shared_;
  const Layout& layout_;
  std::map<uint64_t, Backend> backends_;
  std::set<uint64_t> seen_locks_;
  std::vector<uint64_t> next_;
  std::vector<ProgramWait> waits_;
};

}  // namespace

const Layout* layout_of(int version) {
  const auto* found = std::ranges::find(kLayouts, version, &Layout::version);
  return found != kLayouts.end() ? found : nullptr;
}

std::vector<ProgramWait> lock_waits(Memory& shared, const Layout& layout,
                                    const std::vector<uint64_t>& backends) {
  LockWalk walk(shared, layout);
  for (const uint64_t backend : backends) walk.start_from(backend);
  return walk.take();
}

}  // namespace kerntop::postgres
