#include "collectors/probes/oom_events.hpp"

#include "findings/findings.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kTwoNodes = 3;

// The victim's cgroup has a memory.max of 200M, and that much room below it.
OomKill kill_of(int32_t pid, int64_t room_bytes, std::vector<std::string> callers) {
  return {{.trigger = 7,
           .rss_bytes = 1 << 20,
           .limit_cgroup = 1,
           .limit_bytes = 200 << 20,
           .room_bytes = room_bytes,
           .cpuset_nodes = kTwoNodes},
          facts::task(pid, pid, "app", "/shop"),
          facts::task(7, 7, "importer", "/shop"),
          named_label("/shop"),
          named_label("/pinned"),
          std::move(callers)};
}

std::string constraint_of(const OomKill& kill) {
  const Event event = OomEvents(kTwoNodes).next(kill);
  return *find_field<std::string>(event.fields, "constraint");
}

TEST_CASE("the killer's callers say what ran out, however full the victim's cgroup is") {
  CHECK(constraint_of(kill_of(1, 50 << 20, {"out_of_memory", "mem_cgroup_out_of_memory", "__alloc_pages"})) ==
        "memory.max");
  CHECK(constraint_of(kill_of(1, 0, {"out_of_memory", "__alloc_pages_slowpath"})) == "machine");
  CHECK(constraint_of(kill_of(1, 0, {"out_of_memory", "moom_callback"})) == "sysrq");
  CHECK(constraint_of(kill_of(1, 0, {})) == "memory.max");
  CHECK(constraint_of(kill_of(1, 50 << 20, {})) == "machine");
}

TEST_CASE("a kill for some of the nodes is not the machine's") {
  OomKill kill = kill_of(1, 0, {"__alloc_pages"});
  kill.record.policy_nodes = 1;
  CHECK(constraint_of(kill) == "mempolicy");
  kill.record.policy_nodes = 0;
  kill.record.cpuset_nodes = 2;
  CHECK(OomEvents(kTwoNodes).next(kill).sentence.ends_with(
      "when importer 7 asked for more memory than NUMA node 1 had, to which cpuset.mems in cgroup /pinned "
      "confines it"));
  CHECK(OomEvents::parse_nodes("0-1,4,62-900\n") == 0xc000000000000013);
}

TEST_CASE("the kills under memory.oom.group have the cause of the first, and are one finding") {
  OomEvents events(kTwoNodes);
  SnapshotBuilder builder(why_spec());
  builder.add_event(events.next(kill_of(1, 0, {"mem_cgroup_out_of_memory"})));
  for (const int32_t pid : {2, 3}) {
    OomKill member = kill_of(pid, 120 << 20, {"oom_kill_memcg_member", "mem_cgroup_out_of_memory"});
    // A tighter limit of its own, which had no part in this.
    member.record.limit_bytes = 5 << 20;
    const Event event = events.next(member);
    CHECK(*find_field<int64_t>(event.fields, "limit_bytes") == 200 << 20);
    builder.add_event(event);
  }
  const std::vector<Finding> found = report_on(facts::frame_of({builder.finish(kSecond)}, 1)).findings;
  REQUIRE(found.size() == 1);
  CHECK(found[0].sentence.starts_with("The OOM killer killed app 1 at"));
  CHECK(found[0].sentence.ends_with("in cgroup /shop, and then 2 more under memory.oom.group."));
  CHECK((found[0].culprit.name == "memory.max" && found[0].culprit.cgroup == "/shop"));
}

}  // namespace
}  // namespace kerntop
