#include "findings/explanation.hpp"
#include "tests/unit/findings/made_up.hpp"
#include "tests/unit/test.hpp"

namespace kerntop::made_up {
namespace {

Finding told(const Stuck& hang) { return findings_in({stuck({hang})}).at(0); }

Blamed throttled(int32_t pid, const std::string& name) {
  return {process(pid, name), CulpritLabels::named({Culprit::Kind::cpu_max}, named_label("/web")), 900,
          Cause::quota};
}

TEST_CASE("a chain is told step by step, and a long one by its ends") {
  CHECK(
      told({.waits = {"on unix:/s", "for a lock on /db"}, .chain = {10, 11, 12}, .stopped = true}).sentence ==
      "app 10 has waited at least 2.0s on unix:/s for app 11, which waits for a lock on /db, held by app 12 "
      "(stopped).");
  CHECK(
      told({.waits = {"on a", "on b", "on c", "on d", "on e", "on f"}, .chain = {10, 11, 12, 13, 14, 15, 16}})
          .sentence ==
      "app 10 has waited at least 2.0s on a for app 11, which waits on b for app 12, which waits on c for "
      "app 13, and so on to app 15, which waits on f for app 16.");
  const Section chain = explanation(frame({stuck({{}})}), process(10, "app").process).at(2);
  CHECK(chain.lines.at(1) == "  app 10 waits for a lock on /db");
  CHECK(chain.lines.at(2) == "    user:   flock < main");
}

TEST_CASE("a request to a server that seems well is a warning, and critical once that is stopped") {
  const Stuck request{.type = "answer", .waits = {"for an answer from"}, .open_ended = {0}};
  CHECK(told(request).sentence == "app 10 has waited at least 2.0s for an answer from app 11.");
  CHECK(told(request).severity() == Severity::warning);
  CHECK(told({.type = "answer", .waits = request.waits, .stopped = true}).severity() == Severity::critical);
  const Stuck passed_on{.type = "answer",
                        .waits = {"for an answer from", "for a lock on /db"},
                        .chain = {10, 11, 12},
                        .open_ended = {0}};
  CHECK(told(passed_on).severity() == Severity::critical);
  CHECK(explanation(frame({stuck({passed_on})}), process(10, "app").process).at(2).lines.at(1) ==
        "  app 10 waits for an answer from app 11");
  const Finding behind_client =
      told({.waits = {"for a row", "for its client"}, .chain = {10, 11, 12}, .open_ended = {1}});
  CHECK_THAT(behind_client.sentence, Has("for a row, held by app 11, which waits for its client app 12"));
}

TEST_CASE("a chain that ends at a flusher is put down to whom that works for, and is told once") {
  const Stuck behind_flusher{.type = "rwsem", .waits = {"for s_umount"}, .root_works_for_others = true};
  const Blamed by_writer{process(10, "app"), rival(20, "backup"), 1000, Cause::lock, nullptr,
                         named_label("sda")};
  const auto found = findings_in({stuck({behind_flusher}), blame({by_writer})});
  REQUIRE(found.size() == 1);
  CHECK(found[0].culprit.pid == 20);
  CHECK_THAT(found[0].sentence, Has("for s_umount, held by app 11, behind backup 20."));
  const Blamed by_another_holder{process(10, "app"), rival(30, "cron"), 1000, Cause::lock};
  CHECK(findings_in({stuck({behind_flusher}), blame({by_another_holder})}).at(0).culprit.pid == 11);
}

TEST_CASE("a name from the system has no say in the words around it") {
  CHECK_THAT(told({.waits = {"for a lock on /srv/my child"}}).sentence, Has("/srv/my child, held by app 11"));
}

TEST_CASE("those who wait for one peer are one finding, whichever way they wait") {
  const auto waiting = [](int64_t pid, const char* words, const char* peer) {
    return Stuck{.type = "socket", .waits = {words}, .chain = {pid, 99}, .peer = peer};
  };
  const auto found =
      findings_in({stuck({waiting(10, "on the accept queue of tcp:[::1]:80", "tcp:[::1]:80"),
                          waiting(11, "on the full accept queue of tcp:[::1]:80", "tcp:[::1]:80"),
                          waiting(12, "on the accept queue of tcp:[::1]:81", "tcp:[::1]:81")})});
  REQUIRE(found.size() == 2);
  CHECK((found[0].victims.size() == 2 && found[1].victims.size() == 1));
}

TEST_CASE("a chain names each container as it enters it") {
  CHECK(
      told({.stopped = true, .container = "shop/db", .owner_container = "job.service"}).sentence ==
      "app 10 (shop/db) has waited at least 2.0s for a lock on /db, held by app 11 (job.service, stopped).");
  CHECK(told({.container = "shop/db", .owner_container = "shop/db"}).sentence ==
        "app 10 (shop/db) has waited at least 2.0s for a lock on /db, held by app 11.");
}

TEST_CASE("all who wait behind one root are one finding, dated by the oldest") {
  const auto found = findings_in(
      {stuck({{.chain = {10, 99}}, {.chain = {11, 99}, .age_ns = kTenMinutes}, {.chain = {12, 99}}})});
  REQUIRE(found.size() == 1);
  CHECK_THAT(found[0].sentence, Has("app 11 and 2 other app processes have waited at least 10m"));
  CHECK((found[0].victims.size() == 3 && found[0].culprit.pid == 99 && found[0].lost_ns == 3 * kSecond));
  CHECK(found[0].since_ns == frame({}).time_ns - kTenMinutes);
  CHECK((found[0].kind == FindingKind::hang && found[0].severity() == Severity::critical));
}

TEST_CASE("a hang ranks above a stall however old it is, and a standby ranks last") {
  const auto found = findings_in({stuck({{.chain = {10, 11}, .age_ns = kTenMinutes},
                                         {.type = "fuse",
                                          .waits = {"on /mnt"},
                                          .chain = {20, 21},
                                          .stopped = true,
                                          .age_ns = kTenMinutes}}),
                                  blame({throttled(30, "worker")})});
  REQUIRE(found.size() == 3);
  CHECK((found[0].victims[0].pid == 20 && found[1].victims[0].pid == 30 && found[2].victims[0].pid == 10));
  CHECK(found[2].severity() == Severity::note);
  CHECK_THAT(report_on(frame({stuck({{.age_ns = kTenMinutes}})})).headline,
             Has("Nothing is sure to be wrong, but app 10 has waited"));
  const Finding deadlock = told({.waits = {"for a", "for b"}, .chain = {10, 11, 10}, .deadlock = true});
  CHECK((deadlock.kind == FindingKind::deadlock && deadlock.sentence.ends_with(": a deadlock.")));
}

TEST_CASE("a thread that stands by does not hide its process's stall, and its own wait is told once") {
  const auto found =
      findings_in({stuck({{}}),
                   blame({throttled(10, "app"), {process(10, "app"), rival(11, "app"), 1000, Cause::lock}})});
  REQUIRE(found.size() == 2);
  CHECK_THAT(found[0].sentence, Has("cpu.max in cgroup /web"));
  CHECK_THAT(found[1].sentence, Has("for a lock on /db"));
}

TEST_CASE("a recording without the words of its chains has no findings") {
  CHECK(findings_in({stuck({{.waits = {}}})}).empty());
}

}  // namespace
}  // namespace kerntop::made_up
