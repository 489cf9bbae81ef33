// The engine with fake collectors and sinks. These also run under ThreadSanitizer.
#include "engine/engine.hpp"

#include "base/failure.hpp"
#include "engine/library.hpp"
#include "engine/sampler.hpp"
#include "tests/unit/queues_tab.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

// Reports exactly the time that has passed, so whatever is lost or counted twice shows.
class Stopwatch : public Collector {
 public:
  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    queues::add(into, "time", tick_ns - std::exchange(reached_ns_, tick_ns));
    return tick_ns;
  }

 private:
  int64_t reached_ns_ = 0;
};

LiveTab stopwatch_tab(bool wanted = true) {
  return {queues::spec(), [] { return std::make_unique<Stopwatch>(); }, wanted};
}

class Tally : public Sink {
 public:
  void add(const FramePtr& frame) override {
    while (gate != nullptr && !wait_readable({gate->fd()}, -1)) {
    }
    if (++frames == fails_at) fail("the disk is full");
    counted_ns += frame->tabs[0]->total();
    passed_ns += frame->interval_ns;
  }
  void show(const RunStatus& status) override { trouble = status.trouble; }
  [[nodiscard]] int64_t blocked_since_ns() const override { return blocked_since; }

  std::shared_ptr<Wakeup> gate;
  int64_t fails_at = 0;
  int64_t blocked_since = 0;
  std::atomic<int64_t> frames{0};
  Value counted_ns = 0;
  int64_t passed_ns = 0;
  std::string trouble;
};

void run_live(Engine& engine, Sampler& sampler, const std::function<void(const Frame&)>& each = nullptr) {
  engine.run([&](const TakeFrame& take) {
    sampler.start(-1);
    sampler.run(
        [&](const FramePtr& frame) {
          if (each) each(*frame);
          return take(frame);
        },
        -1);
  });
}

void add_nothing(Frame& /*frame*/) {}

}  // namespace

TEST_CASE("the clock keeps its pace, skips what was slept through, and ends on time") {
  Clock clock({100, 20, 1000}, 5000);
  CHECK(clock.due_ns() == 5020);
  CHECK_FALSE(clock.advance(5030));
  CHECK(clock.due_ns() == 5120);
  clock.advance(5500);
  CHECK(clock.due_ns() == 5600);
  clock.set_interval(900);
  CHECK(clock.due_ns() == 6000);
  CHECK(clock.advance(6000));
}

TEST_CASE("a blocked sink holds up no other, and catches up without loss") {
  const auto prompt = std::make_shared<Tally>();
  const auto blocked = std::make_shared<Tally>();
  blocked->gate = std::make_shared<Wakeup>();
  Engine engine({});
  engine.add_sink(prompt, {"one"});
  engine.add_sink(blocked, {"two"});
  Sampler sampler({stopwatch_tab()}, {kMillisecond}, add_nothing);
  run_live(engine, sampler, [&](const Frame& /*frame*/) {
    if (prompt->frames < 40) return;
    blocked->gate->signal();
    sampler.end();
  });
  CHECK(blocked->frames < prompt->frames);
  CHECK(blocked->counted_ns == prompt->counted_ns);
  CHECK(prompt->counted_ns == prompt->passed_ns);
}

TEST_CASE("--iterations counts the frames that the first sink gets, merged or not") {
  const auto slow = std::make_shared<Tally>();
  slow->gate = std::make_shared<Wakeup>();
  Engine engine({.iterations = 20});
  engine.add_sink(slow, {"the output"});
  Sampler sampler({stopwatch_tab()}, {kMillisecond}, add_nothing);
  run_live(engine, sampler, [&](const Frame& frame) {
    if (frame.tick > 30) slow->gate->signal();
  });
  CHECK(slow->frames == 20);
}

TEST_CASE("what a sink could not write is told as the run goes on, and again at its end") {
  const auto screen = std::make_shared<Tally>();
  const auto full = std::make_shared<Tally>();
  const auto frozen = std::make_shared<Tally>();
  full->fails_at = 1;
  frozen->gate = std::make_shared<Wakeup>();
  frozen->blocked_since = monotonic_ns() - Engine::kGiveUpAfterNs;
  Engine engine({});
  engine.add_sink(screen, {"the screen"});
  engine.add_sink(full, {"the log", Engine::OnFailure::go_on_without});
  engine.add_sink(frozen, {"the recording"});
  const auto source = [&](const TakeFrame& take) {
    for (int64_t second = 1; second <= 35; ++second) take(std::make_shared<Frame>(queues::frame(second, {})));
  };
  CHECK_THROWS_WITH(engine.run(source),
                    "the disk is full; the recording lacks the last 35.0s, because its disk takes no writes, "
                    "or its mount hangs");
  CHECK_THAT(screen->trouble, Has("the recording is held up"));
  CHECK(screen->passed_ns == 35 * kSecond);
  frozen->gate->signal();
}

TEST_CASE("a tab that fails, is off, or is stopped says so, and the others go on") {
  auto costly = std::make_shared<TabSpec>(*queues::spec());
  costly->streams = true;
  const LiveTab broken{queues::spec(), []() -> std::unique_ptr<Collector> { throw std::bad_alloc(); }};
  Sampler sampler({stopwatch_tab(), broken, stopwatch_tab(false), {costly, stopwatch_tab().make}},
                  {kMillisecond}, add_nothing);
  const FramePtr first = sampler.start(-1);
  CHECK(first->tabs[0]->health.state == State::ok);
  CHECK_THAT(first->tabs[1]->health.reason, Has("Cannot allocate memory"));
  CHECK(first->tabs[2]->health.state == State::off);
  sampler.set_collecting(2, true);
  CHECK(sampler.stop_streaming("memory is short"));
  FramePtr last;
  sampler.run(
      [&](const FramePtr& frame) {
        last = frame;
        return frame->tick < 60'000 &&
               (!frame->tabs[2]->health.collected() || frame->tabs[3]->health.state != State::unavailable);
      },
      -1);
  CHECK(last->tabs[2]->health.state == State::ok);
  CHECK(last->tabs[3]->health.reason == "memory is short");
}

TEST_CASE("the screen's thread gets frames, past ones and totals from the library, while the engine runs") {
  const auto library = std::make_shared<Library>(std::vector{queues::spec()}, true);
  LibraryFeed feed(library, {queues::spec()});
  Engine engine({});
  engine.add_sink(library, {"the screen"});
  Sampler sampler({stopwatch_tab()}, {kMillisecond}, add_nothing);
  std::thread frames([&] { run_live(engine, sampler); });
  const auto await = [&](const auto& condition) {
    for (feed.update(); !condition(); feed.update()) wait_readable({feed.wake_fd()}, kSecond);
  };
  await([&] { return feed.end() > 70; });
  sampler.set_interval(2 * kMillisecond);
  const uint64_t tick = sampler.cut();
  const Pending<std::pair<FramePtr, FramePtr>> job(feed, [](FrameStore& store, auto& result) {
    result = {store.frame(3, {}), store.running_totals()};
    return 1.0;
  });
  await([&] { return job.result() != nullptr && feed.latest()->tick >= tick; });
  sampler.abandon();
  frames.join();
  const auto& [past, totals] = *job.result();
  CHECK(past->tabs[0]->total() == feed.summary(3).totals[0]);
  CHECK(totals->tabs[0]->total() == totals->tabs[0]->interval_ns);
}

}  // namespace kerntop
