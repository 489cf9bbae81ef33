#include <functional>

#include "collectors/tabs/stuck/stack_choice.hpp"
#include "collectors/waits/answer_watch.hpp"
#include "collectors/waits/cpu_watch.hpp"
#include "collectors/waits/flow_watch.hpp"

#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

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

TEST_CASE("stacks are read for every owner, and then for all threads of eight processes at each lock") {
  const auto link_of = [](uint64_t process, uint64_t thread, const LabelPtr& lock) {
    return std::make_shared<const ChainLink>(
        ChainLink{.task = {.process = keyed_label(process, "", {}), .thread = keyed_label(thread, "", {})},
                  .lock = lock});
  };
  std::vector<std::shared_ptr<const Chain>> chains;
  const auto wait = [&](uint64_t process, uint64_t thread, const std::string& lock) {
    chains.push_back(std::make_shared<const Chain>(
        Chain{.links = {link_of(process, thread, named_label(lock)), link_of(99, 99, nullptr)}}));
  };
  for (uint64_t process = 1; process <= 10; ++process) wait(process, process, "table");
  wait(3, 31, "table");
  wait(10, 32, "index");
  std::vector<uint64_t> keys;
  for (const LabelPtr& thread : threads_to_unwind(chains)) keys.push_back(thread->key);
  CHECK(keys == std::vector<uint64_t>{99, 1, 2, 3, 4, 5, 6, 7, 8, 31, 32});
}

// The first second, from 100 on, at which the endpoint is held to have stopped; or 0.
int64_t second_of_alarm(const std::function<std::optional<AnswerWatch::Request>(int64_t)>& request_at) {
  AnswerWatch answers;
  for (int64_t second = 100; second < 400; ++second) {
    answers.begin_tick(second * kSecond);
    const auto request = request_at(second * kSecond);
    if (request && answers.has_stopped(*request)) return second;
  }
  return 0;
}

TEST_CASE("an endpoint has stopped only if it was seen to be quick, and answers nobody") {
  using Request = AnswerWatch::Request;
  constexpr int64_t kAskedNs = 110 * kSecond + kSecond / 2;
  const auto from_then = [](int64_t now_ns, int64_t answered_ns) {
    return now_ns > kAskedNs ? std::optional(Request{1, kAskedNs, answered_ns}) : std::nullopt;
  };
  CHECK(second_of_alarm([&](int64_t now_ns) { return from_then(now_ns, kAskedNs - kMillisecond); }) == 113);
  // It answers others; it was never known to answer; it fell silent before it was watched.
  CHECK(second_of_alarm([&](int64_t now_ns) { return from_then(now_ns, now_ns - kMillisecond); }) == 0);
  CHECK(second_of_alarm([&](int64_t now_ns) { return from_then(now_ns, 0); }) == 0);
  CHECK(second_of_alarm([](int64_t /*now_ns*/) { return Request{1, 99 * kSecond, 99 * kSecond}; }) == 0);
  for (const int64_t poll_ns : {3 * kSecond, 30 * kSecond}) {
    CHECK(second_of_alarm([&](int64_t now_ns) {
            const int64_t renewed_ns = (now_ns - kSecond / 2) / poll_ns * poll_ns + kSecond / 2;
            return Request{1, renewed_ns, renewed_ns};
          }) == 0);
  }
}

TEST_CASE("a thread is at a full CPU only for as long as it asks for all of one") {
  CpuWatch cpus;
  const auto load_at = [&](int64_t second, int64_t user_ms, int64_t system_ms) {
    const CpuWatch::Times times{(user_ms + system_ms) * kMillisecond, user_ms * kMillisecond,
                                system_ms * kMillisecond};
    return cpus.judge(1, times, second * kSecond).value_or(CpuWatch::Load{.at_ease_ns = -1});
  };
  CHECK(load_at(100, 5000, 0).at_ease_ns == -1);
  const CpuWatch::Load computing = load_at(101, 6000, 0);
  CHECK((computing.at_ease_ns == 0 && computing.only_computes));
  CHECK(load_at(102, 6100, 0).at_ease_ns == -1);
  CHECK(load_at(103, 7100, 0).at_ease_ns == 0);
  CHECK((load_at(104, 7200, 0).at_ease_ns == -1 && load_at(105, 7300, 0).at_ease_ns == -1));
  const CpuWatch::Load serving = load_at(106, 7800, 500);
  CHECK((serving.at_ease_ns == 105 * kSecond && !serving.only_computes));
}

}  // namespace
}  // namespace kerntop
