#include "collectors/tabs/stuck/tab.hpp"
#include "collectors/waits/flow_watch.hpp"
#include "model/builder.hpp"
#include "model/filter.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

struct MadeUpHang {
  std::string type = "flock";
  std::vector<std::string> waits{"for a lock on /db"};
  std::vector<int64_t> chain{10, 11};
  std::string condition;
  Value age_ns = 2 * kSecond;
  Value found_age_ns = kSecond;
  bool deadlock = false;
};

Frame frame_with(const MadeUpHang& hang) {
  const auto task = [](uint64_t key, int32_t tid, std::vector<Field> fields) {
    return std::make_shared<Label>(Label{key, "app", 10, tid, false, std::move(fields)});
  };
  const LabelPtr process = task(100, 0, {});
  const LabelPtr thread = task(101, 10,
                               {{"chain", hang.chain},
                                {"chain_names", std::vector<std::string>(hang.chain.size(), "app")},
                                {"chain_waits", hang.waits},
                                {"found_age_ns", hang.found_age_ns},
                                {"user_frames", std::vector<std::string>{"flock", "main"}}});
  const LabelPtr owner = task(102, static_cast<int32_t>(hang.chain.back()),
                              {{"certain", true},
                               {"task_state", std::string("S")},
                               {"condition", hang.condition},
                               {"deadlock", hang.deadlock}});
  SnapshotBuilder builder(stuck_spec());
  builder.add({process, process, process, thread},
              {{"owner", owner}, {"lock", named_label("/db")}, {"type", named_label(hang.type)}},
              {{"waiters", 1}, {"age_ns", hang.age_ns}});
  return {.interval_ns = kSecond, .tabs = {builder.finish(kSecond)}};
}

Finding finding_of(const MadeUpHang& hang) { return stuck_sentences().findings(frame_with(hang), {}).at(0); }

TEST_CASE("a chain is told step by step, and a long one by its ends") {
  CHECK(finding_of(
            {.waits = {"on unix:/s", "for a lock on /db"}, .chain = {10, 11, 12}, .condition = "stopped"})
            .sentence ==
        "app 10 has waited at least 2.0s on unix:/s for app 11, which waits for a lock on /db, held by app "
        "12 (stopped)");
  CHECK(finding_of({.waits = {"on a", "on b", "on c", "on d", "on e", "on f"},
                    .chain = {10, 11, 12, 13, 14, 15, 16}})
            .sentence ==
        "app 10 has waited at least 2.0s on a for app 11, which waits on b for app 12, which waits on c for "
        "app 13, and so on to "
        "app 15, which waits on f for app 16");
  const std::vector<Section> page = stuck_sentences().explain(frame_with({}), {});
  CHECK(page.at(0).lines.at(1) == "  app 10 waits for a lock on /db");
  CHECK(page.at(0).lines.at(2) == "    user:   flock < main");
}

TEST_CASE("an old, unchanging wait ranks below any new stall") {
  constexpr double kLeastStall = 0.05;
  constexpr Value kHour = 3600 * kSecond;
  CHECK(finding_of({}).urgency > 0.9);
  CHECK(finding_of({.age_ns = kHour, .found_age_ns = kHour}).urgency < kLeastStall);
  // A stopped holder is not by design, so it is news when kerntop starts, but not for ever.
  CHECK(finding_of({.condition = "stopped", .age_ns = kHour, .found_age_ns = kHour - kSecond}).urgency > 0.9);
  CHECK(finding_of({.condition = "stopped", .age_ns = kHour}).urgency < kLeastStall);
  const Finding deadlock = finding_of({.waits = {"for a", "for b"}, .chain = {10, 11, 10}, .deadlock = true});
  CHECK((deadlock.incident_at_once && deadlock.urgency > 3 && deadlock.sentence.ends_with(": a deadlock")));
}

TEST_CASE("a recording without the words of its chains has no findings") {
  CHECK(stuck_sentences().findings(frame_with({.waits = {}}), {}).empty());
}

TEST_CASE("a full channel has stopped only when its reader is seen to stand still") {
  FlowWatch flows;
  const auto stopped = [&](uint64_t channel, uint64_t progress, int64_t second) {
    return flows.judge({channel, progress, true, kSecond}, second * kSecond).has_stopped;
  };
  CHECK((!stopped(1, 7, 100) && stopped(1, 7, 101)));
  for (int64_t second = 100; second < 130; ++second)
    CHECK(!stopped(2, static_cast<uint64_t>(second + 1) / 3, second));
  CHECK(stopped(2, 43, 135));
}

}  // namespace
}  // namespace kerntop
