#include "collectors/resources/survey.hpp"

#include "collectors/kernel/kernel.hpp"
#include "collectors/tasks/bpf_tasks.hpp"

namespace kerntop {

namespace {

// A round costs a few microseconds a process, and a sixth of that for each further thread, so they come more
// rarely where there are many. The first few do not, since they are what tells a rate in the first frames.
int64_t pause_after(int64_t rounds, const Census& census) {
  constexpr int64_t kEarlyRounds = 6;
  constexpr int64_t kPauseForEachProcessNs = 2'400'000;
  constexpr int64_t kLongestRestNs = 4500 * kMillisecond;
  if (rounds < kEarlyRounds) return 0;
  int64_t pause_ns = 0;
  for (const census_process& process : census.processes)
    pause_ns += kPauseForEachProcessNs + (process.threads - int64_t{1}) * kPauseForEachProcessNs / 6;
  return std::min(pause_ns, kLongestRestNs);
}

}  // namespace

Surveyor::Surveyor(Kernel& kernel)
    : kernel_(kernel),
      programs_(kernel.part<ResourcePrograms>()),
      walks_(kernel.part<DescriptorWalks>()),
      refusals_(kernel) {
#define RESOURCE_WATCH(name) watches_.push_back(watch_##name(kernel));
#include "collectors/resources/watches.def"
#undef RESOURCE_WATCH
}

Survey Surveyor::survey(int64_t deadline_ns) {
  // A storm of like troubles must not swell every frame.
  constexpr size_t kMostConcerns = 200;
  constexpr int64_t kForgottenNs = 600 * kSecond;
  const int64_t halfway_ns = (monotonic_ns() + deadline_ns) / 2;
  const std::shared_ptr<const OpenFiles> open_files = walks_.refresh(wants_open_files_, halfway_ns);
  const OpenFiles none;
  Census census = programs_.take_census();
  BpfTasks& tasks = kernel_.bpf_tasks();
  tasks.sync();
  Round round{.kernel = kernel_,
              .table = tasks.table(),
              .census = census,
              .before = before_ ? &*before_ : nullptr,
              .open_files = open_files ? *open_files : none,
              .refusals = refusals_.recent(census),
              .fill_trends = fill_trends_,
              .deadline_ns = deadline_ns};
  const auto guard = [&](const std::function<void()>& step) {
    try {
      step();
    } catch (const Failure& failure) {
      round.blind.emplace_back(failure.what());
    }
  };
  for (const auto& watch : watches_) guard([&] { watch->look(round); });
  guard([&] { refusals_.plan(round.suspects, round.found_refusals); });
  if (const std::string trouble = walks_.trouble(); !trouble.empty()) {
    round.blind.push_back("descriptors cannot be listed: " + trouble);
  } else if (!open_files && round.wants_open_files) {
    round.blind.emplace_back("descriptors are still being listed");
  }

  Survey found{{}, std::move(round.blind), pause_after(++rounds_, census)};
  for (Concern& concern : round.concerns) {
    if (kernel_.capture().watches_all() || concern.involves_watched())
      found.concerns.push_back(std::move(concern));
  }
  if (found.concerns.size() > kMostConcerns) {
    found.blind.push_back(
        fmt::format("only {} of {} concerns are told", kMostConcerns, found.concerns.size()));
    found.concerns.erase(found.concerns.begin() + kMostConcerns, found.concerns.end());
  }
  fill_trends_.erase_if(
      [&](const Trend& trend) { return census.time_ns - trend.latest_ns() > kForgottenNs; });
  wants_open_files_ = round.wants_open_files;
  before_ = std::move(census);
  return found;
}

}  // namespace kerntop
