#include <map>

#include "base/text.hpp"
#include "findings/findings.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

using RowNames = std::vector<std::string>;

std::vector<SpecPtr> some_specs() { return {sched_spec(), locks_spec(true), io_spec(true), memory_spec()}; }

// Every leaf's values by its path, which is all that a snapshot means.
std::map<std::vector<uint64_t>, std::vector<Value>> leaves(const Snapshot& snapshot) {
  View view = facts::view(std::make_shared<Snapshot>(snapshot), snapshot.spec->dimension_ids());
  std::map<std::vector<uint64_t>, std::vector<Value>> all;
  for_each_leaf(view, [&](const std::vector<View::Row>& path) {
    std::vector<uint64_t> keys;
    std::transform(path.begin(), path.end(), std::back_inserter(keys),
                   [&](View::Row row) { return view.key(row); });
    for (size_t measure = 0; measure < snapshot.spec->measures.size(); ++measure)
      all[keys].push_back(view.value(path.back(), measure));
  });
  return all;
}

Snapshot merged(const Snapshot& earlier, const Snapshot& later) {
  SnapshotBuilder builder(earlier.spec);
  builder.absorb(earlier);
  builder.absorb(later);
  return builder.peek();
}

void check_children_add_up(View& view, View::Row row) {  // NOLINT(misc-no-recursion)
  const View::Rows children = view.children(row);
  for (size_t measure = 0; !children.empty() && measure < view.spec().measures.size(); ++measure) {
    if (view.spec().measures[measure].across_rows != Rule::sum) continue;
    Value sum = 0;
    for (View::Row child = children.first; child < children.last; ++child)
      sum = combine(Rule::sum, sum, view.value(child, measure));
    REQUIRE(sum == view.value(row, measure));
  }
  for (View::Row child = children.first; child < children.last; ++child) check_children_add_up(view, child);
}

}  // namespace

TEST_CASE("summed measures add up to their parent, however rows are grouped and cut") {
  std::mt19937_64 random(1);
  for (size_t round = 0; round < 100; ++round) {
    const SpecPtr spec = some_specs()[round % 4];
    Query query{{}, {}, random() % spec->measures.size(), random() % 2 == 0, random() % 4};
    for (uint64_t levels = 1 + random() % 3; levels > 0; --levels)
      query.levels.push_back(random() % spec->dimensions.size());
    View view(facts::random_snapshot(random, spec), query);
    check_children_add_up(view, View::kRoot);
    REQUIRE((query.rows == 0 || view.children(View::kRoot).size() <= query.rows + 1));
  }
}

TEST_CASE("merging intervals is associative") {
  std::mt19937_64 random(2);
  for (size_t round = 0; round < 100; ++round) {
    const SpecPtr spec = some_specs()[round % 4];
    const Snapshot first = *facts::random_snapshot(random, spec);
    const Snapshot second = *facts::random_snapshot(random, spec);
    const Snapshot third = *facts::random_snapshot(random, spec);
    REQUIRE(leaves(merged(merged(first, second), third)) == leaves(merged(first, merged(second, third))));
  }
}

TEST_CASE("large and small tables sort alike, by value and by name") {
  std::mt19937_64 random(3);
  for (const int32_t rows : {30, 3000}) {
    SnapshotBuilder builder(faults_spec());
    for (int32_t pid = 1; pid <= rows; ++pid) {
      facts::add(builder, facts::task(pid, pid, "a-common-prefix/" + std::to_string(random() % 5000)), {},
                 {static_cast<Value>(random() >> (1 + random() % 63)), 0, 0});
    }
    const SnapshotPtr snapshot = builder.finish(1);
    View by_name(snapshot, {{}, {0}, Query::kByName, false, 0});
    const RowNames names = facts::names(by_name);
    CHECK(std::is_sorted(names.begin(), names.end()));
    View by_value(snapshot, {{}, {0}, 0, true, 0});
    std::vector<Value> values;
    for (View::Rows each = by_value.children(View::kRoot); !each.empty(); ++each.first)
      values.push_back(by_value.value(each.first, 0));
    CHECK((values.size() == static_cast<size_t>(rows) && std::is_sorted(values.rbegin(), values.rend())));
  }
}

TEST_CASE("gauges take the latest, peaks the largest, and labels the newest") {
  SnapshotBuilder earlier(memory_spec());
  facts::add(earlier, facts::task(1, 1, "sh"), {}, {100, 100, 50, 50, 0, 0, 0, 50, 0});
  facts::add(earlier, facts::task(2, 2, "gone"), {}, {70, 70, 0, 0, 0, 0, 0, 0, 0});
  SnapshotBuilder later(memory_spec());
  facts::add(later, facts::task(1, 1, "db"), {}, {30, 100, 10, 50, 0, 0, 0, 5, 45});
  later.announce(kProcess, facts::task(2, 2, "gone", "/", true).process);
  const auto sum = std::make_shared<Snapshot>(merged(*earlier.finish(1), *later.finish(1)));
  CHECK(facts::sum(sum, "rss_bytes") == 30);
  CHECK(facts::sum(sum, "peak_rss_bytes") == 100);
  CHECK(facts::sum(sum, "allocated_bytes") == 55);
  View view = facts::view(sum, {"process"});
  CHECK(facts::names(view) == RowNames{"db", "gone"});
  CHECK(view.label(view.children(View::kRoot).first + 1).exited);
}

TEST_CASE("totals keep the largest exited processes, and count the rest under [other]") {
  SnapshotBuilder totals(sched_spec());
  constexpr int32_t kEach = 2000;
  for (int32_t frame = 0; frame < 10; ++frame) {
    SnapshotBuilder interval(sched_spec());
    for (int32_t pid = frame * kEach + 1; pid <= (frame + 1) * kEach; ++pid) {
      facts::add(interval, facts::task(pid, pid, pid == 1 ? "largest" : "small", "/", true), {},
                 {1, pid == 1 ? 1001 : 1, 0, 0, 0, 0, 0, 0, 0, 0, 0});
    }
    totals.absorb(*interval.finish(1));
  }
  const SnapshotPtr sum = totals.finish(10);
  CHECK(sum->size() < 15'000);
  CHECK(facts::sum(sum, "run_ns") == 10 * kEach + 1000);
  CHECK(facts::sum(sum, "threads") == 10 * kEach);
  CHECK(facts::sum(sum, "run_ns", "largest") == 1001);
}

TEST_CASE("small totals keep fewer facts with stacks, the largest, and lose no time") {
  constexpr Value kLocks = 9000;
  SnapshotBuilder busy(locks_spec(false));
  for (Value lock = 1; lock <= kLocks; ++lock) {
    const LabelPtr label = named_label(std::to_string(lock));
    facts::add(busy, facts::task(7, 7, "db"), {label, label, label, label}, {1, lock, 1, 1, 0, 0, 0, 0, 0});
  }
  const SpecPtr spec = busy.peek().spec;
  Totals totals(Totals::Size::small);
  totals.add(facts::frame_of({busy.finish(kSecond)}));
  totals.add(facts::frame_of({SnapshotBuilder(spec).finish(kSecond)}));
  const SnapshotPtr sum = totals.frame()->tabs[0];
  CHECK(sum->size() == SnapshotBuilder::kKeptQuiet / 5 + 1);
  CHECK(facts::sum(sum, "wait_ns", "db") == kLocks * (kLocks + 1) / 2);
  CHECK(facts::sum(sum, "wait_ns") == kLocks * (kLocks + 1) / 2);
  CHECK(facts::sum(sum, "wait_ns", "9000") == kLocks);
}

TEST_CASE("a living task's waits for tasks that have exited are kept as those of exited tasks") {
  constexpr int32_t kOwners = 3000;
  SnapshotBuilder busy(locks_spec(false));
  for (int32_t pid = 10; pid < 10 + kOwners; ++pid) {
    busy.add(facts::task(7, 7, "db"), {{"owner", facts::task(pid, pid, "job", "/", true).thread}},
             {{"wait_ns", 1}});
  }
  const SpecPtr spec = busy.peek().spec;
  Totals totals(Totals::Size::small);
  totals.add(facts::frame_of({busy.finish(kSecond)}));
  totals.add(facts::frame_of({SnapshotBuilder(spec).finish(kSecond)}));
  const SnapshotPtr sum = totals.peek().tabs[0];
  CHECK(sum->size() == SnapshotBuilder::kKeptExited / 5 + 1);
  CHECK(facts::sum(sum, "wait_ns", "db") == kOwners);
}

TEST_CASE("small totals shrink in every tab once one is full of exited tasks") {
  const auto size = GENERATE(Totals::Size::small, Totals::Size::full);
  const SpecPtr quick = sched_spec();
  const SpecPtr slow = why_spec();
  int32_t pid = 0;
  const auto exits = [&](const SpecPtr& spec, const NamedValue& value, int count) {
    SnapshotBuilder interval(spec);
    for (++pid; count > 0; --count, ++pid) interval.add(facts::task(pid, pid, "job", "/", true), {}, {value});
    return interval.finish(kSecond);
  };
  Totals totals(size);
  for (Value frame = 1; frame <= 20; ++frame)
    totals.add(facts::frame_of({exits(quick, {"run_ns", 1}, 3000), exits(slow, {"stall_ns", frame}, 400)}));
  const SnapshotPtr sum = totals.frame()->tabs[1];
  CHECK((size == Totals::Size::small ? sum->size() < 3000 : sum->size() == 8000));
  CHECK(facts::sum(sum, "stall_ns") == Value{400} * 210);
  View by_command = facts::view(sum, {"comm"});
  CHECK(facts::names(by_command) == RowNames{"job"});
}

TEST_CASE("filters intersect, and a lone [none] is looked through") {
  SnapshotBuilder builder(locks_spec(false));
  facts::add(builder, facts::task(1, 1, "web", "/app/a"), {nullptr, nullptr, named_label("vfs_write")},
             {1, 1, 1, 1, 0, 0, 0, 0, 0});
  facts::add(builder, facts::task(2, 2, "worker", "/apple"), {}, {1, 2, 1, 1, 0, 0, 0, 0, 0});
  const SnapshotPtr snapshot = builder.finish(1);
  CHECK(Filter{{}, "w*", "/app", {}, {}}.select(*snapshot) == std::vector<uint32_t>{0});
  CHECK(Filter{{2}, "w*", "/app", {}, {}}.select(*snapshot).empty());
  CHECK(Filter{{}, {}, {}, "VFS", {}}.select(*snapshot) == std::vector<uint32_t>{0});
  View view = facts::view(snapshot, {"lock", "process"});
  CHECK(facts::names(view) == RowNames{"worker", "web"});
  CHECK(view.label(view.children(View::kRoot).first).name == "[none]");
  CHECK_THROWS_AS(parse_pids("12,x"), std::runtime_error);
}

TEST_CASE("percentiles are within a tenth") {
  std::mt19937_64 random(4);
  Histogram histogram;
  std::vector<int64_t> values(1000);
  for (int64_t& value : values)
    histogram.add(
        Histogram::bucket_of(value = static_cast<int64_t>(100 + (random() >> (25 + random() % 30)))), 1);
  std::sort(values.begin(), values.end());
  for (const int percent : {25, 50, 75, 90, 99}) {
    const int64_t exact = values[static_cast<size_t>(percent) * 10 - 1];
    CHECK(std::abs(histogram.percentile(percent) - exact) <= exact / 10);
  }
}

TEST_CASE("the flat map agrees with std::map") {
  std::mt19937_64 random(5);
  FlatMap<int> flat;
  std::map<uint64_t, int> plain;
  for (int round = 0; round < 20'000; ++round) {
    const uint64_t key = random() % 300 << 40U;
    REQUIRE((flat.find(key) != nullptr ? *flat.find(key) : -1) == (plain.contains(key) ? plain[key] : -1));
    if (random() % 2 == 0) {
      flat[key] = plain[key] = round;
    } else {
      flat.erase(key);
      plain.erase(key);
    }
  }
  CHECK(flat.size() == plain.size());
}

TEST_CASE("names stay text, and line up by display width") {
  CHECK(printable("a\x1b[2J\n\xff\xc2\x9b") == R"(a\x1b[2J\x0a\xff\xc2\x9b)");
  CHECK(printable("é", Charset::ascii) == R"(\xc3\xa9)");
  CHECK(valid_utf8("é\n\xed\xa0\x80") == "é\n\\xed\\xa0\\x80");
  CHECK(pad_right(ellipsize("漢字漢字", 6, Charset::utf8), 6) == "漢字… ");
  CHECK(ellipsize("/srv/db/index", 8, Charset::ascii) == "~b/index");
  CHECK(shorten_path("/srv/db/index", 2) == ".../db/index");
  CHECK(shorten_path("/db/index", 2) == "/db/index");
}

TEST_CASE("values take at most six columns, and missing is not 0") {
  CHECK(format_duration(4'100'000) == "4.1ms");
  CHECK(format_duration(999'700) == "1.0ms");
  CHECK(format_value(Unit::bytes, 200 << 20U) == "200M");
  CHECK(format_value(Unit::count, kUnknown) == "-");
  CHECK(combine(Rule::sum, kUnknown, 0) == kUnknown);
  for (Value value = 1; value < INT64_MAX / 3; value = value * 3 / 2 + 1) {
    for (const Unit unit : {Unit::count, Unit::bytes, Unit::nanoseconds})
      REQUIRE(format_value(unit, value).size() <= 6);
  }
}

TEST_CASE("processes are grouped under their parents, whose rows include them") {
  SnapshotBuilder builder(sched_spec());
  // 8 and 9 are each other's parents, as only a damaged file has it.
  for (const auto& [pid, parent] : {std::pair{1, 0}, {2, 1}, {3, 2}, {4, 1}, {5, 77}, {8, 9}, {9, 8}}) {
    Task task = facts::task(pid, pid, "p" + std::to_string(pid));
    auto process = std::make_shared<Label>(*task.process);
    process->fields.push_back({"ppid", int64_t{parent}});
    task.process = process;
    builder.add(task, {}, {{"run_ns", pid}});
  }
  View view = facts::view(builder.finish(kSecond), {"parent"});
  std::string tree;
  walk_shown(view, [&](View::Row row, const std::vector<View::Rows>& path) {
    tree += std::string(path.size(), '>') + view.label(row).name + "=" +
            std::to_string(view.value(row, "run_ns"));
    return true;
  });
  CHECK(tree == ">p1=10>>p2=5>>>p3=3>>p4=4>p8=9>>p9=9>p9=8>>p8=8>p5=5");
  CHECK(view.spec().level_ids(view.query().levels) == std::vector<std::string>{"parent"});
}

TEST_CASE("the headline names the largest stall, or says that there is none") {
  const auto sentence = [](Value fault_ns) {
    SnapshotBuilder why(why_spec());
    facts::add(why, facts::task(7, 7, "db"), {}, {fault_ns, 0, 0, 0, 0, fault_ns, 0, 0, 0, 0});
    SnapshotBuilder faults(faults_spec());
    facts::add(faults, facts::task(7, 7, "db"), {named_label("/srv/index")}, {1, fault_ns, 1});
    facts::add(faults, facts::task(8, 8, "other"), {named_label("/elsewhere")}, {9, 9 * fault_ns, 1});
    return report_on(facts::frame_of({why.finish(kSecond), faults.finish(kSecond)})).headline;
  };
  CHECK(sentence(600 * kMillisecond) == "db 7 spent 600ms of 1.0s in major faults, mostly on /srv/index.");
  CHECK(sentence(2 * kMillisecond) == "Nothing is stalled: the largest stall was 2.0ms in 1.0s.");
}

TEST_CASE("a process keeps the totals of more threads than there is room for") {
  SnapshotBuilder totals(sched_spec());
  constexpr int32_t kEach = 2500;
  for (int32_t frame = 0; frame < 10; ++frame) {
    SnapshotBuilder interval(sched_spec());
    for (int32_t tid = frame * kEach + 2; tid < (frame + 1) * kEach + 2; ++tid) {
      Task task = facts::task(1, tid, "server", "/", true);
      task.process = facts::task(1, 1, "server", "/", frame == 9).process;
      interval.add(task, {}, {{"runnable_ns", 3}, {"threads", 1}, {"run_ns", tid}});
    }
    totals.absorb(*interval.finish(1));
  }
  const SnapshotPtr sum = totals.finish(10);
  View view = facts::view(sum, {"process"});
  const View::Row server = view.children(View::kRoot).first;
  CHECK(sum->size() < 16'000);
  CHECK(facts::names(view) == RowNames{"server"});
  CHECK(view.value(server, "threads") == 10 * kEach);
  CHECK(view.value(server, "runnable_ns") == 30 * kEach);
}

TEST_CASE("values are set by name, and a wrong name is a fault") {
  SnapshotBuilder builder(faults_spec());
  builder.add(facts::task(1, 1, "db"), {}, {{"max_wait_ns", 5}, {"faults", 2}});
  CHECK(builder.peek().values == std::vector<Value>{2, kUnknown, 5});
  CHECK_THROWS_AS(builder.add({}, {}, {{"fautls", 1}}), std::logic_error);
  CHECK_THROWS_AS(builder.add({}, {{"lock", nullptr}}, {}), std::logic_error);
}

}  // namespace kerntop
