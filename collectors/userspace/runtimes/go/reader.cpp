// The parser that groups a process's goroutines by what they wait for, and where.
#include <algorithm>

#include "base/units.hpp"
#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/runtimes/go/goroutine.hpp"

namespace kerntop {
namespace {

// Each takes about 10 microseconds and 2K of the budget.
constexpr uint64_t kMostGoroutines = 50'000;
constexpr size_t kGoBudgetBytes = size_t{512} << 20U;

struct GoSlice {
  uint64_t start;
  uint64_t length;
};

// runtime.allgs has no symbol in a stripped program. It is the slice that begins with goroutine 1.
GoSlice find_all_goroutines(Memory& memory, const GoProgram& program, GoroutineReader& reader) {
  constexpr uint64_t kLongestSlice = 1U << 26U;
  const uint64_t address =
      find_words<3>(memory, program.zeroed_variables(), [&](const std::array<uint64_t, 3>& words) {
        const auto [start, length, capacity] = words;
        // A slice that is appended to at most doubles.
        if (start % sizeof start != 0 || length == 0 || length > kLongestSlice || capacity < length ||
            capacity > 2 * length)
          return false;
        const std::optional<uint64_t> first = memory.try_get<uint64_t>(start);
        return first && reader.id_at(*first) == 1;
      });
  if (address == 0) fail("its list of goroutines was not found");
  return memory.get<GoSlice>(address);
}

void read_groups(Memory& memory, GoProgram& program, const GoRequest& request, Goroutines& into) {
  GoroutineReader reader(memory, program, request);
  const GoSlice all = find_all_goroutines(memory, program, reader);
  if (all.length > kMostGoroutines)
    into.trouble = fmt::format("only the newest {} of {} were read", kMostGoroutines, all.length);
  const uint64_t count = std::min(all.length, kMostGoroutines);
  const std::string addresses =
      memory.read_all(all.start + (all.length - count) * sizeof(uint64_t), count * sizeof(uint64_t));
  std::map<std::tuple<GoWait, uint64_t, UserFrames>, GoroutineGroup> groups;
  for (ByteReader each(addresses); each.left() > 0;) {
    std::optional<GoroutineGroup> one = reader.read(each.native<uint64_t>());
    if (!one) continue;
    if (one->waits_for_lock() && one->lock == 0) {
      // As a rule it is being woken, but one that has waited for long must not pass for running unsaid.
      if (one->age_ns >= kSecond) into.trouble = "the lock that some of them wait for was not found";
      one = GoroutineGroup{.wait = GoWait::running};
    }
    GoroutineGroup& group = groups[{one->wait, one->lock, one->frames}];
    one->count = ++group.count;
    if (group.count == 1 || one->age_ns > group.age_ns) group = std::move(*one);
  }
  if (memory.is_spent()) fail("there is too much of its memory to read");
  for (auto& entry : groups) into.groups.push_back(std::move(entry.second));
  std::ranges::stable_sort(into.groups, std::greater(), [](const GoroutineGroup& group) {
    return std::pair(group.waits_for_lock(), group.count);
  });
  into.groups.resize(std::min(into.groups.size(), Goroutines::kMostGroups));
}

}  // namespace

std::string parsers::goroutines(std::string_view request, const OpenProcess& open_process) {
  const GoRequest asked = decode_go_request(request);
  const std::unique_ptr<Process> process = open_process(asked.pid);
  if (!process) return {};
  // The program lies below its libraries.
  const std::vector<Mapping>& mappings = process->mappings().all();
  const auto code =
      std::ranges::find_if(mappings, [](const Mapping& each) { return each.executable && each.inode != 0; });
  process->memory().set_budget(kGoBudgetBytes);
  Goroutines found;
  try {
    if (const auto program = code != mappings.end() ? GoProgram::find(*process, *code) : nullptr) {
      found.version = program->version();
      read_groups(process->memory(), *program, asked, found);
    }
  } catch (const Failure& failure) {
    found = {found.version.empty() ? "go" : found.version, failure.what()};
  }
  return encode_goroutines(found);
}

}  // namespace kerntop
