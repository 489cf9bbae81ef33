// Processes that crash, that fail and are started again, or that are started by the hundred.
#include <map>

#include "collectors/kernel/kernel.hpp"
#include "collectors/resources/failures.hpp"
#include "collectors/resources/round.hpp"

namespace kerntop {
namespace {

// Each second, of one name. A shell's loop starts several hundred.
constexpr Value kLeastStormRate = 50;

class Restarts : public Watch {
 public:
  explicit Restarts(Kernel& kernel) : programs_(kernel.part<ResourcePrograms>()) {}

  void look(Round& round) override {
    const int64_t now_ns = round.census.time_ns;
    storms_.clear();
    for (const auto& [key, tally] : programs_.exit_tallies()) count(round, key, tally);
    std::erase_if(counted_, [&](const auto& entry) { return entry.second.seen_ns != now_ns; });
    for (auto& [key, series] : series_) series.failures.forget_before(now_ns - Failures::kRememberedNs);
    std::erase_if(series_, [](const auto& entry) { return entry.second.failures.count() == 0; });
    for (const auto& [key, series] : series_) raise_failures(round, series);
    if (round.before == nullptr) return;
    count_births(round);
    for (const auto& [key, storm] : storms_) raise_storm(round, key, storm);
  }

 private:
  struct Counted {
    uint64_t exits = 0;
    uint64_t failures = 0;
    int64_t seen_ns = 0;
  };
  struct Series {
    Failures failures;
    exit_key key{};
    exit_tally latest{};
    std::optional<Someone> who;
  };
  struct Storm {
    uint64_t starter = 0;
    std::string name;
    Value ended = 0;
    Value born = 0;  // and still there
  };

  Storm& storm_of(uint64_t starter, const std::string& name) {
    return storms_.try_emplace(mix(starter, hash_text(name)), Storm{starter, name}).first->second;
  }

  void count(const Round& round, const exit_key& key, const exit_tally& tally) {
    constexpr size_t kMostFailing = 256;
    const std::string name = comm_of(key.comm);
    const uint64_t id = mix(mix(key.starter, key.cgroup), hash_text(name));
    Counted& counted = counted_[id];
    if (counted.seen_ns == round.census.time_ns) return;
    // The table may have made room for another, and begun this one anew.
    if (tally.exits < counted.exits || tally.failures < counted.failures) counted = {};
    const auto exits = static_cast<Value>(tally.exits - counted.exits);
    const auto failures = static_cast<Value>(tally.failures - counted.failures);
    counted = {tally.exits, tally.failures, round.census.time_ns};
    if (exits == 0 && failures == 0) {
      counted_.erase(id);
      return programs_.forget(key);
    }
    storm_of(key.starter, name).ended += exits;
    if (failures == 0 && !series_.contains(id)) return;
    Series& series = series_.try_emplace(id, Series{Failures(name), key}).first->second;
    series.failures.add(round.census.time_ns, exits, failures,
                        {static_cast<int>(tally.status), tally.only_forked != 0});
    if (failures > 0) {
      series.latest = tally;
      if (auto who = round.who(tally.process)) series.who = std::move(who);
      // The task table forgets the dead after a few seconds.
      if (!series.who)
        series.who = Someone{{named_label(name), named_label(name)}, round.kernel.capture().watches_all()};
    }
    const auto worth = [](const auto& entry) {
      return std::pair(entry.second.failures.crashed(), entry.second.failures.last_ns());
    };
    if (series_.size() > kMostFailing) series_.erase(std::ranges::min_element(series_, {}, worth));
  }

  // Such as the `sh -c` that passes on its child's status.
  [[nodiscard]] bool only_wraps_another(const Series& series) const {
    return std::ranges::any_of(series_, [&](const auto& entry) {
      const Series& other = entry.second;
      return &other != &series && other.key.starter == series.key.starter &&
             other.key.cgroup == series.key.cgroup &&
             comm_of(other.latest.parent_comm) == series.failures.name();
    });
  }

  void raise_failures(Round& round, const Series& series) const {
    const Failures& failures = series.failures;
    const bool loops =
        failures.loops(round.census.time_ns) && round.census.find(series.key.starter) != nullptr;
    if ((!loops && !failures.crashed()) || !series.who || (!failures.crashed() && only_wraps_another(series)))
      return;
    const int64_t wall_offset_ns = (wall_ns() - monotonic_ns()) / kMillisecond * kMillisecond;
    Concern& concern = round.raise(
        concern_type::kFailures, mix(mix(series.key.starter, series.key.cgroup), hash_text(failures.name())),
        failures.name());
    concern.set("loops", loops)
        .set("crashed", failures.crashed())
        .set("status", int64_t{failures.status()})
        .set("count", failures.count())
        .set("first_ns", failures.first_ns() + wall_offset_ns)
        .set("time_ns", failures.last_ns() + wall_offset_ns)
        .set("lived_ns", static_cast<int64_t>(series.latest.lived_ns));
    concern.involve(series.who, role::kVictim);
    concern.involve(round.who(series.key.starter), role::kStarter);
  }

  // Where each generation starts the next, the starter is the first of that name.
  void count_births(const Round& round) {
    constexpr int kMostGenerations = 64;
    for (const census_process& process : round.census.processes) {
      if (static_cast<int64_t>(process.start_ns) < round.before->time_ns) continue;
      const auto is_namesake = [&](const census_process* other) {
        return other != nullptr && std::strncmp(other->comm, process.comm, COMM_BYTES) == 0;
      };
      const census_process* starter = round.census.find(process.parent);
      for (int generation = 0; generation < kMostGenerations && is_namesake(starter); ++generation) {
        const census_process* above = round.census.find(starter->parent);
        if (!is_namesake(above)) break;
        starter = above;
      }
      if (starter != nullptr) ++storm_of(starter->key, comm_of(process.comm)).born;
    }
  }

  static void raise_storm(Round& round, uint64_t key, const Storm& storm) {
    // A shorter look would take any handful for a storm.
    const int64_t span_ns = std::max(round.census.time_ns - round.before->time_ns, kSecond);
    const Value rate = std::max(storm.ended, storm.born) * kSecond / span_ns;
    if (rate < kLeastStormRate) return;
    const auto alive = [&](const Census& census) {
      return std::ranges::count_if(
          census.processes, [&](const census_process& each) { return comm_of(each.comm) == storm.name; });
    };
    Concern& concern = round.raise(concern_type::kForks, key, storm.name);
    concern.set("per_second", rate)
        .set("alive", int64_t{alive(round.census)})
        .set("alive_before", int64_t{alive(*round.before)});
    concern.involve(round.who(storm.starter), role::kStarter);
  }

  ResourcePrograms& programs_;
  std::map<uint64_t, Counted> counted_;
  std::map<uint64_t, Series> series_;
  std::map<uint64_t, Storm> storms_;
};

}  // namespace

std::unique_ptr<Watch> watch_restarts(Kernel& kernel) { return std::make_unique<Restarts>(kernel); }

}  // namespace kerntop
