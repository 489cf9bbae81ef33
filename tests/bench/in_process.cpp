// Times the decoders and the TUI's work for a key, at two sizes. Prints a JSON object for each.
#include <fmt/core.h>

#include <unordered_map>

#include "base/handles.hpp"
#include "collectors/tracefs/sub_buffer.hpp"
#include "engine/stores.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/synthetic_events.hpp"
#include "tests/unit/tui_rig.hpp"

namespace kerntop {
namespace {

template <typename Action>
double best_ns(Action action) {
  int64_t best = INT64_MAX;
  for (int round = 0; round < 9; ++round) {
    const int64_t start = monotonic_ns();
    action();
    best = std::min(best, monotonic_ns() - start);
  }
  return static_cast<double>(best);
}

// Half are system calls and half are pages, from 64 threads that take turns.
double events_per_second(size_t events) {
  using synthetic::event;
  std::mt19937_64 random(1);
  std::vector<std::string> pages;
  constexpr size_t kPerPage = 120;
  for (uint64_t pfn = 0; pages.size() * kPerPage < events;) {
    std::vector<std::string> batch;
    for (; batch.size() < kPerPage; ++pfn) {
      const auto tid = static_cast<int32_t>(1 + random() % 64);
      batch.insert(batch.end(),
                   {event(synthetic::kEnterRead, tid, {100}), event(synthetic::kExitRead, tid, {100}),
                    event(synthetic::kAllocate, tid, {pfn * 7919 % 1'000'000, 0, synthetic::kMovable}),
                    event(synthetic::kFree, tid, {(pfn + 950'000) * 7919 % 1'000'000, 0})});
    }
    pages.push_back(synthetic::page(pages.size() * kPerPage, batch));
  }
  synthetic::Pipeline pipeline;
  SubBuffer each;
  const double time_ns = best_ns([&] {
    for (const std::string& page : pages) {
      each.load(page);
      each.announce_to(pipeline.decoder);
      while (each.next()) pipeline.decoder.decode(each.time_ns(), each.event());
    }
    pipeline.take_io();
    pipeline.take_memory();
  });
  return static_cast<double>(events) / time_ns * 1e9;
}

// Milliseconds to build a frame of idle threads, add it to the totals and pack it.
double frame_ms(int32_t threads) {
  std::vector<Task> tasks;
  const Task process = facts::task(1, 1, "server");
  for (int32_t tid = 1; tid <= threads; ++tid)
    tasks.push_back({process.process, process.comm, process.cgroup, facts::task(1, tid, "worker").thread});
  const SpecPtr spec = sched_spec();
  HistoryStore store({spec}, Totals::Size::small);
  return best_ns([&] {
           SnapshotBuilder builder(spec, tasks.size());
           for (const Task& task : tasks)
             builder.add(task, {},
                         {{"threads", 1}, {"run_ns", 0}, {"runnable_ns", 0}, {"sleep_ns", kSecond}});
           store.add(std::make_shared<Frame>(facts::frame_of({builder.finish(kSecond)})));
         }) /
         1e6;
}

// Nanoseconds to count a key, in a map that starts empty and sees each of its keys ten times.
template <typename Map>
double count_ns(size_t keys) {
  return best_ns([&] {
           Map map;
           for (size_t index = 0; index < keys * 10; ++index) ++map[mix(0, index * 7919 % keys)];
           if (map.size() != keys) std::abort();
         }) /
         static_cast<double>(keys * 10);
}

// Milliseconds that the standard library would take to sort that many rows.
double stable_sort_ms(size_t rows) {
  std::mt19937_64 random(3);
  std::vector<std::pair<uint64_t, uint64_t>> unsorted(rows);
  for (auto& row : unsorted) row.first = random() % kSecond;
  return best_ns([&] {
           auto copy = unsorted;
           std::ranges::stable_sort(copy, {}, [](const auto& row) { return row.first; });
         }) /
         1e6;
}

// Milliseconds from each key to the finished lines of a 200x50 screen.
std::string key_times(int32_t rows) {
  std::mt19937_64 random(2);
  SnapshotBuilder builder(sched_spec());
  const auto value = [&] { return static_cast<Value>(random() % kSecond); };
  const LabelPtr cgroup = named_label("/");
  for (int32_t pid = 1; pid <= rows; ++pid) {
    Task task = facts::task(pid, pid, fmt::format("worker-{}", random() % 1000));
    task.cgroup = cgroup;
    facts::add(builder, task, {},
               {1, value(), value(), value(), 0, 0, value(), value(), value(), 0, value()});
  }
  rig::FixedFeed feed({facts::frame_of({builder.finish(kSecond)})});
  const std::vector<std::tuple<const char*, std::u32string, std::u32string>> cases{
      {"move", U"", {key::kPageDown}},
      {"fold", U"", U"+-"},
      {"sort", U"", U"><"},
      {"reverse", U"", U"R"},
      {"sort by name", U"<<", U"R"},
      {"regroup", U"", U"HH"},
      {"search", U"/", {U'w', key::kBackspace}},
      {"unfold all", U"", U"**"},
      {"details", U"i", U"j"}};
  std::vector<std::string> results;
  for (const auto& [name, before, keys] : cases) {
    App app(feed, {}, {Charset::utf8, true});
    const auto press = [&](const std::u32string& some) {
      for (const char32_t each : some) {
        app.handle({each});
        app.draw({200, 50});
      }
    };
    press(U"j" + before);
    const std::u32string& timed = keys;
    results.push_back(fmt::format(R"("{}":{:.2f})", name,
                                  best_ns([&] { press(timed); }) / 1e6 / static_cast<double>(keys.size())));
  }
  return "{" + join(results, ",") + "}";
}

}  // namespace
}  // namespace kerntop

int main() {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  for (const int32_t scale : {1, 10}) {
    const auto size = static_cast<size_t>(scale);
    fmt::print(R"({{"events_per_second":{:.0f},"frame_ms":{:.2f},"keys_ms":{},)",
               events_per_second(size * 400'000), frame_ms(scale * 1000), key_times(scale * 10'000));
    fmt::print(R"("flat_map_ns":{:.1f},"unordered_map_ns":{:.1f},"stable_sort_ms":{:.2f}}}{})",
               count_ns<FlatMap<int>>(size * 1000), count_ns<std::unordered_map<uint64_t, int>>(size * 1000),
               stable_sort_ms(size * 10'000), '\n');
  }
  return 0;
}
