#include "recording/recording.hpp"

#include <sys/mman.h>

#include "base/failure.hpp"
#include "cli/time_range.hpp"
#include "collectors/registry.hpp"
#include "recording/history.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"
#include "writers/writer.hpp"

namespace kerntop {
namespace {

std::string json(const Frame& frame) { return make_json_writer({})->render(frame); }

std::vector<Frame> random_frames(int64_t count) {
  std::mt19937_64 random(7);
  const std::vector<SpecPtr> specs{locks_spec(true), memory_spec()};
  std::vector<Frame> frames;
  for (int64_t second = 1; second <= count; ++second) {
    frames.push_back(facts::frame_of(
        {facts::random_snapshot(random, specs[0], 6), facts::random_snapshot(random, specs[1], 6)}, second));
  }
  return frames;
}

std::string recorded(const std::vector<Frame>& frames) {
  FramePacker packer;
  std::string bytes = file_header();
  for (const Frame& frame : frames) bytes += encode_record(packer.pack(frame));
  return bytes;
}

Fd file_with(const std::string& bytes) {
  Fd file(memfd_create("recording", 0));
  REQUIRE(write_all(file.get(), bytes) == 0);
  return file;
}

// How many frames can be read. Each must be what was recorded.
size_t count_intact(Recording& recording, const std::vector<Frame>& originals) {
  size_t intact = 0;
  for (size_t index = 0; index < recording.size(); ++index) {
    const FramePtr frame = recording.frame(index);
    if (!frame) continue;
    REQUIRE(frame->tabs[0]->values ==
            originals[static_cast<size_t>(frame->time_ns / kSecond - 1)].tabs[0]->values);
    ++intact;
  }
  return intact;
}

}  // namespace

TEST_CASE("frames come back as they were, in any order") {
  const std::vector<Frame> frames = random_frames(130);
  Recording recording(file_with(recorded(frames)), known_specs());
  REQUIRE(recording.size() == frames.size());
  for (const size_t index : {129U, 0U, 61U, 60U, 59U, 59U, 100U}) {
    CHECK(json(*recording.frame(index)) == json(frames[index]));
    CHECK(recording.frame(index, "memory")->tabs[0]->values == frames[index].tabs[1]->values);
    CHECK(recording.summary(index).totals[0] == frames[index].tabs[0]->total());
  }
  CHECK(recording.damage().empty());
}

TEST_CASE("a flipped byte costs at most one chunk, and is reported") {
  const std::vector<Frame> frames = random_frames(130);
  const std::string bytes = recorded(frames);
  std::mt19937_64 random(8);
  for (int round = 0; round < 25; ++round) {
    std::string damaged = bytes;
    damaged[round == 0 ? 0 : kFileHeaderBytes + random() % (bytes.size() - kFileHeaderBytes)] ^= 0x10;
    Recording recording(file_with(damaged), known_specs());
    REQUIRE(count_intact(recording, frames) >= frames.size() - FramePacker::kChunkFrames);
    REQUIRE_FALSE(recording.damage().empty());
  }
}

TEST_CASE("a cut costs only the last frame, also when more is appended") {
  const std::vector<Frame> frames = random_frames(5);
  const std::string bytes = recorded(frames);
  for (size_t cut = 1; cut < bytes.size() - recorded(random_frames(4)).size(); cut += 7) {
    Recording alone(file_with(bytes.substr(0, bytes.size() - cut)), known_specs());
    REQUIRE((count_intact(alone, frames) == 4 && alone.damage() == "the last frame is cut short"));
    Recording continued(file_with(bytes.substr(0, bytes.size() - cut) + bytes.substr(kFileHeaderBytes)),
                        known_specs());
    REQUIRE(count_intact(continued, frames) >= 9);
  }
}

TEST_CASE("history drops whole chunks to stay within its budget") {
  const std::vector<Frame> frames = random_frames(400);
  constexpr size_t kBudget = 60'000;
  History history(known_specs(), kBudget);
  FramePacker packer;
  for (const Frame& frame : frames) history.add(packer.pack(frame));
  CHECK((history.bytes() <= kBudget && history.begin() > 0 && history.end() == frames.size()));
  CHECK(json(*history.unpack(history.begin() + 1, {})) == json(frames[history.begin() + 1]));
}

TEST_CASE("history keeps ten minutes if they fit, and more only within its smaller budget") {
  const auto seconds_kept = [](size_t budget_bytes, size_t long_bytes) {
    History history(known_specs());
    history.set_budget(budget_bytes, long_bytes);
    FramePacker packer;
    const SnapshotPtr tab = SnapshotBuilder(known_specs()[0]).finish(kSecond);
    for (int64_t second = 1; second <= 1230; ++second)
      history.add(packer.pack(facts::frame_of({tab}, second)));
    CHECK(history.bytes() <= budget_bytes);
    return history.end() - history.begin();
  };
  CHECK(seconds_kept(History::kBudgetBytes, 1'000'000) == 1230);
  // The oldest chunk is kept whole.
  CHECK(seconds_kept(History::kBudgetBytes, 0) == 630);
  CHECK(seconds_kept(40'000, 0) < 600);
}

TEST_CASE("times are absolute, from the start, or the next such time of day") {
  const int64_t evening = parse_time_point("2026-12-24 22:00").ns;
  const int64_t hour = 3600 * kSecond;
  const auto from = [&](const char* text) {
    return TimeRange{parse_time_point(text), {}}.resolve(evening, evening + 8 * hour).from_ns;
  };
  CHECK(from("+1h30m") == evening + hour * 3 / 2);
  CHECK(from("03:00") == evening + 5 * hour);
  CHECK(from("23:00:00.5") == evening + hour + kSecond / 2);
  CHECK(from("1970-01-01T02:00:01+02:00") == kSecond);
  for (const char* wrong : {"", "+", "+5x", "25:00", "2026-02-30", "noon", "2026-12-25T03:00Zulu"})
    CHECK_THROWS_AS(parse_time_point(wrong), UsageError);
  CHECK(from("-5m") == evening + 8 * hour - 300 * kSecond);
  CHECK_THROWS_WITH((TimeRange{parse_time_point("02:45"), {}}.resolve(evening, evening + 40 * hour)),
                    "--from: the file has that time on 2026-12-25, 2026-12-26; give the day too, as in "
                    "--from 2026-12-25T02:45:00");
}

TEST_CASE(
    "offsets and durations in a recording ignore steps of the wall clock, but not pauses between runs") {
  const auto chosen = [](int64_t step_ns, bool resumes, const char* from, int64_t duration_ns) {
    std::vector<FrameSummary> frames;
    for (int64_t second = 1; second <= 8; ++second)
      frames.push_back({(10'000 + second) * kSecond + (second > 3 ? step_ns : 0),
                        kSecond,
                        {},
                        false,
                        resumes && second == 4});
    return TimeRange{parse_time_point(from), {}}.select(frames, duration_ns);
  };
  for (const int64_t step_ns : {-3600 * kSecond, int64_t{0}, 3600 * kSecond}) {
    CHECK(chosen(step_ns, false, "+1.5s", 4 * kSecond) == std::vector<size_t>{1, 2, 3, 4});
    CHECK(chosen(step_ns, false, "-5.5s", 0) == std::vector<size_t>{2, 3, 4, 5, 6, 7});
  }
  CHECK(chosen(3600 * kSecond, true, "+30m", 0) == std::vector<size_t>{3, 4, 5, 6, 7});
}

TEST_CASE("lengths of time are taken as people type them, unless they are ambiguous") {
  for (const char* text : {"90", "90s", "1.5m", "1m30s", "1 min 30 s", " 90000ms", "1.5M"})
    CHECK(parse_seconds(text) == 90 * kSecond);
  for (const char* wrong : {"1m30", "1 5", "1,5", "s", "-1", "0", "5x", "inf"})
    CHECK_THROWS_AS(parse_seconds(wrong), UsageError);
}

}  // namespace kerntop
