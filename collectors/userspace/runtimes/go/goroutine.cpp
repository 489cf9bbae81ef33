#include "collectors/userspace/runtimes/go/goroutine.hpp"

#include <algorithm>

#include "base/flat_map.hpp"
#include "base/units.hpp"
#include "collectors/userspace/helper/confinement.hpp"

namespace kerntop {
namespace {

enum GoStatus : uint32_t {
  kGoRunnable = 1,
  kGoRunning = 2,
  kGoInSystemCall = 3,
  kGoWaiting = 4,
  kGoPreempted = 9,
  kGoLeaked = 10,
  kGoBeingScanned = 0x1000
};

// The runtime numbers its reasons for waiting anew in each release, so a wait is known by a function on its
// stack. The first of these that ends a function's name counts.
constexpr std::array<std::pair<std::string_view, GoWait>, 13> kGoWaitFunctions{{
    {"sync.(*Mutex).lockSlow", GoWait::mutex},
    {"sync.(*RWMutex).Lock", GoWait::write_lock},
    {"sync.runtime_SemacquireRWMutexR", GoWait::read_lock},
    {"sync.runtime_SemacquireMutex", GoWait::read_lock},  // until Go 1.19
    {"sync.(*WaitGroup).Wait", GoWait::wait_group},
    {"sync.runtime_notifyListWait", GoWait::condition},
    {"runtime.chanrecv", GoWait::receive},
    {"runtime.chansend", GoWait::send},
    {"runtime.selectgo", GoWait::select},
    {"runtime.block", GoWait::select},
    {"runtime.netpollblock", GoWait::network},
    {"time.Sleep", GoWait::sleep},
    {"runtime.gopark", GoWait::other},
}};

// Functions that wait on behalf of their callers, or that serve the runtime.
bool is_go_machinery(std::string_view function) {
  return std::ranges::any_of(std::array{"runtime.", "sync.", "internal/", "unique.", "time.Sleep"},
                             [&](const char* prefix) { return function.starts_with(prefix); });
}

// How far into the lock its semaphore lies. An RWMutex begins with a Mutex, behind which writers queue.
uint64_t semaphore_offset(GoWait wait) {
  if (wait == GoWait::mutex) return 4;
  return wait == GoWait::write_lock ? 8 : 12;
}

uint64_t word_in(std::string_view bytes, size_t offset) { return load<uint64_t>(&bytes[offset]); }

}  // namespace

uint64_t GoroutineReader::id_at(uint64_t address) {
  if (memory_.try_get<uint64_t>(address + GoLayout::kSelf) != address) return 0;
  return memory_.try_get<uint64_t>(address + layout_.id).value_or(0);
}

// All of it or nothing. What the copy lacks is read from the process.
std::string GoroutineReader::read_stack(Memory& copy, uint64_t address, size_t bytes) {
  std::string found = copy.read(address, bytes);
  if (found.size() != bytes && address != 0) found = memory_.read(address, bytes);
  return found.size() == bytes ? std::move(found) : std::string();
}

GoroutineReader::Frames GoroutineReader::walk(std::string_view g, Memory& stack) {
  Frames frames;
  uint64_t pc = word_in(g, GoLayout::kProgramCounter);
  for (uint64_t pointer = word_in(g, layout_.frame_pointer); frames.size() < kMostUserFrames;) {
    const std::string& function = program_.function_at(pc - 1);
    if (function.empty()) break;
    frames.push_back({&function, pointer});
    const std::string bytes = read_stack(stack, pointer, 2 * sizeof pointer);
    if (bytes.empty() || (word_in(bytes, 0) != 0 && word_in(bytes, 0) <= pointer)) break;
    pointer = word_in(bytes, 0);
    pc = word_in(bytes, sizeof pointer);
  }
  return frames;
}

// A frame lies below its frame pointer on x86-64, and above it on arm64, so this takes both sides.
std::vector<uint64_t> GoroutineReader::words_near(const Frames& frames, std::string_view function,
                                                  Reach reach, Memory& stack) {
  constexpr uint64_t kMostBytes = 1024;
  const size_t callers = reach == Reach::arguments_too ? 1 : 0;
  std::vector<uint64_t> words;
  for (size_t index = 1; index + 1 + callers < frames.size() && words.empty(); ++index) {
    if (!frames[index].function->ends_with(function)) continue;
    const uint64_t start = frames[index - 1].frame_pointer;
    const uint64_t length = frames[index + 1 + callers].frame_pointer - start;
    const std::string bytes = length <= kMostBytes ? read_stack(stack, start, length) : "";
    for (size_t at = 0; at + sizeof(uint64_t) <= bytes.size(); at += sizeof(uint64_t))
      words.push_back(word_in(bytes, at));
  }
  return words;
}

// One of the locals points to the sudog that queues the goroutine, and a sudog begins with its g.
uint64_t GoroutineReader::semaphore_of(uint64_t address, const std::vector<uint64_t>& locals) {
  // Go's heap is all in one neighbourhood, and to read elsewhere could mean to read a file.
  constexpr uint64_t kNeighbourhoodBytes = uint64_t{1} << 39U;
  for (const uint64_t word : locals) {
    if (word % sizeof word != 0 || std::max(word, address) - std::min(word, address) > kNeighbourhoodBytes ||
        memory_.try_get<uint64_t>(word) != address)
      continue;
    const uint64_t semaphore = memory_.try_get<uint64_t>(word + layout_.semaphore).value_or(0);
    // The semaphore's address is among the locals too, which tells a sudog from whatever else begins with the
    // g.
    if (semaphore != 0 && std::ranges::count(locals, semaphore) != 0) return semaphore;
  }
  return 0;
}

// One of the words is when the wait began. Whichever that is, the latest cannot be earlier.
int64_t GoroutineReader::age_by(const std::vector<uint64_t>& times) const {
  int64_t latest_ns = 0;
  for (const uint64_t word : times) {
    const auto time_ns = static_cast<int64_t>(word);
    // The wait may have begun since the request was made.
    constexpr int64_t kReadingNs = kJobSeconds * kSecond;
    if (time_ns <= request_.now_ns + kReadingNs) latest_ns = std::max(latest_ns, time_ns);
  }
  return latest_ns > 0 ? std::max<int64_t>(request_.now_ns - latest_ns, 0) : 0;
}

std::optional<GoroutineGroup> GoroutineReader::read_parked(uint64_t address, std::string_view g) {
  // This holds the runtime's frames, and the whole of most stacks.
  constexpr uint64_t kCopiedBytes = 1024;
  const uint64_t sp = word_in(g, GoLayout::kStackPointer) - sizeof(uint64_t);
  const ByteRuns copied{{sp, memory_.read(sp, std::min(word_in(g, GoLayout::kStackEnd) - sp, kCopiedBytes))}};
  CopiedMemory stack(copied);
  const Frames frames = walk(g, stack);
  const auto own =
      std::ranges::find_if(frames, [](const Frame& frame) { return !is_go_machinery(*frame.function); });
  if (own == frames.end()) return std::nullopt;

  GoroutineGroup group{
      .count = 1, .id = word_in(g, layout_.id), .mark = mix(hash_text(g), hash_text(copied.at(sp)))};
  const auto* const known = std::ranges::find_if(kGoWaitFunctions, [&](const auto& entry) {
    return std::any_of(frames.begin(), own,
                       [&](const Frame& frame) { return frame.function->ends_with(entry.first); });
  });
  if (known != kGoWaitFunctions.end()) group.wait = known->second;
  for (auto frame = own; frame != frames.end(); ++frame) {
    if (*frame->function != "runtime.goexit" && *frame->function != "runtime.main")
      group.frames.push_back(*frame->function);
  }
  // The garbage collector notes when it first finds a goroutine waiting, and a Mutex keeps the time as a
  // local.
  group.age_ns = std::max(age_by({word_in(g, layout_.wait_since)}),
                          age_by(words_near(frames, ".lockSlow", Reach::locals, stack)));
  if (!group.waits_for_lock()) return group;
  const uint64_t semaphore =
      semaphore_of(address, words_near(frames, "runtime.semacquire1", Reach::arguments_too, stack));
  if (semaphore != 0) group.lock = semaphore - semaphore_offset(group.wait);
  return group;
}

std::optional<GoroutineGroup> GoroutineReader::read(uint64_t address) {
  const std::string g = memory_.read(address, GoLayout::kBytes);
  if (g.size() != GoLayout::kBytes || word_in(g, GoLayout::kSelf) != address) return std::nullopt;
  const uint32_t status = load<uint32_t>(&g[layout_.status]) & ~uint32_t{kGoBeingScanned};
  const GoroutineGroup running{.wait = GoWait::running, .count = 1};
  if (status == kGoRunnable || status == kGoRunning || status == kGoPreempted) return running;
  if (status == kGoInSystemCall) return GoroutineGroup{.wait = GoWait::system_call, .count = 1};
  if (status != kGoWaiting && status != kGoLeaked) return std::nullopt;
  std::optional<GoroutineGroup> group = read_parked(address, g);
  // Its stack is believed only if it has not run meanwhile.
  return !group || memory_.read(address, g.size()) == g ? std::move(group) : running;
}

}  // namespace kerntop
