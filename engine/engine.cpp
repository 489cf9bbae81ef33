#include "engine/engine.hpp"

#include <malloc.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <cmath>
#include <cstdlib>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "collectors/probes/hook_costs.hpp"

namespace kerntop {
namespace {

// How long a frame waits for a collector. One that is later than this joins the next frame.
constexpr int64_t kGraceNs = 2 * kSecond;
constexpr int64_t kLastGraceNs = 6 * kSecond;
// Large tables that come and go leave holes in the heap, which would stay resident.
constexpr int64_t kTrimEveryNs = 10 * kSecond;

}  // namespace

Engine::Engine(const Capture& capture, const std::vector<Tab>& tabs, int64_t interval_ns)
    : kernel_(capture, interval_ns), clock_(interval_ns, [this] {
        for (const Lane& lane : lanes_) lane.thread->wake();
      }) {
  // Each CPU takes up to five descriptors.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  utsname system{};
  uname(&system);
  host_.name = system.nodename;
  host_.release = system.release;
  for (const Tab& tab : tabs)
    lanes_.push_back(
        {std::make_unique<CollectorThread>(tab.entry, tab.wanted, kernel_, clock_, delivered_), {}, 0});
}

Engine::~Engine() {
  for (const Lane& lane : lanes_) lane.thread->request_exit();
  clock_.tick_now(true);
}

void Engine::set_interval(int64_t interval_ns) {
  kernel_.interval_ns() = interval_ns;
  clock_.set_interval(interval_ns);
}

FramePtr Engine::start(int64_t duration_ns, int stop_fd) {
  // Attaching takes kernel locks that a stalled task may hold. Those that are through go on without the rest.
  const int64_t give_up_ns = monotonic_ns() + 60 * kSecond;
  const auto attaching = [](const Lane& lane) { return lane.thread->switching(); };
  while (std::any_of(lanes_.begin(), lanes_.end(), attaching) &&
         (monotonic_ns() < give_up_ns || std::all_of(lanes_.begin(), lanes_.end(), attaching))) {
    if (wait_readable({stop_fd}, 0)) return nullptr;
    wait_readable({delivered_.fd(), stop_fd}, kSecond);
    delivered_.clear();
  }
  clock_.start(duration_ns);
  silent_since_ns_ = monotonic_ns();
  return next();
}

bool Engine::gather() {
  for (bool moved = true; moved;) {
    moved = false;
    for (Lane& lane : lanes_) {
      while (lane.reached < std::max(gathering_.number, emitted_.number + 1) &&
             lane.thread->queue().front() != nullptr) {
        CollectorThread::Delivery delivery = *lane.thread->queue().pop();
        lane.arrived.push_back(std::move(delivery.snapshot));
        lane.reached = delivery.tick.number;
        if (lane.reached <= gathering_.number) continue;
        gathering_ = delivery.tick;
        const bool patient = gathering_.last || emitted_.number == 0;
        give_up_ns_ = std::max(gathering_.monotonic_ns + (patient ? kLastGraceNs : kGraceNs),
                               monotonic_ns() + 200 * kMillisecond);
        moved = true;
      }
    }
  }
  return std::all_of(lanes_.begin(), lanes_.end(), [&](const Lane& lane) {
    return lane.reached >= gathering_.number || lane.thread->switching();
  });
}

Value Engine::measure_cost() {
  timespec cpu{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  const auto counter = [](bool hooked, const char* path, const char* key) {
    return hooked ? number_after(read_file(path).value_or(""), key).value_or(0) : 0;
  };
  const std::array<int64_t, 3> now{cpu.tv_sec * kSecond + cpu.tv_nsec,
                                   counter(kernel_.hooks_switches(), "/proc/stat", "ctxt "),
                                   counter(kernel_.hooks_faults(), "/proc/vmstat", "pgfault ")};
  constexpr std::array<int64_t, 3> kPrices{1, hook_cost::kSwitchNs, hook_cost::kFaultNs};
  Value cost = 0;
  for (size_t index = 0; index < now.size(); ++index) {
    if (counters_.at(index) != 0)
      cost += std::max<int64_t>(now.at(index) - counters_.at(index), 0) * kPrices.at(index);
  }
  counters_ = now;
  for (const Lane& lane : lanes_) cost += lane.thread->take_hook_ns();
  return cost;
}

FramePtr Engine::emit() {
  auto frame = std::make_shared<Frame>();
  frame->time_ns = std::max<int64_t>(gathering_.wall_ns, 0);
  frame->interval_ns = gathering_.monotonic_ns - emitted_.monotonic_ns;
  frame->cost_ns = measure_cost();
  frame->host = host_;
  const std::vector<std::string> load = split(read_file("/proc/loadavg").value_or(""), " ");
  for (size_t index = 0; index < std::min<size_t>(load.size(), 3); ++index)
    frame->host.load_hundredths.at(index) = std::lround(std::strtod(load[index].c_str(), nullptr) * 100);
  for (Lane& lane : lanes_) {
    const SpecPtr& spec = lane.thread->spec();
    if (!lane.arrived.empty()) {
      frame->tabs.push_back(merge(std::exchange(lane.arrived, {})));
    } else if (lane.thread->switching()) {
      frame->tabs.push_back(empty_snapshot(spec, State::off));
    } else {
      frame->tabs.push_back(empty_snapshot(spec, State::degraded,
                                           "the collector is late; its counts will be in a later frame"));
    }
  }
  if (gathering_.monotonic_ns / kTrimEveryNs != emitted_.monotonic_ns / kTrimEveryNs) malloc_trim(0);
  emitted_ = gathering_;
  return frame;
}

FramePtr Engine::next(int first_fd, int second_fd, int third_fd) {
  while (!finished() && !wait_readable({first_fd, second_fd, third_fd}, 0)) {
    delivered_.clear();
    const bool complete = gather();
    // If no collector at all answers a tick, a frame says so.
    if (gathering_.number > emitted_.number || clock_.latest().number == emitted_.number) {
      silent_since_ns_ = monotonic_ns();
    } else if (monotonic_ns() - silent_since_ns_ > kLastGraceNs) {
      gathering_ = clock_.latest();
      give_up_ns_ = monotonic_ns() + kGraceNs;
      continue;
    }
    const bool begun = gathering_.number > emitted_.number;
    if (begun && (complete || monotonic_ns() >= give_up_ns_)) return emit();
    wait_readable({delivered_.fd(), first_fd, second_fd, third_fd},
                  begun ? std::max<int64_t>(give_up_ns_ - monotonic_ns(), 0) : kGraceNs);
  }
  return nullptr;
}

void require_a_working_tab(const Frame& frame) {
  std::vector<std::string> reasons;
  std::vector<std::string> named;
  for (const SnapshotPtr& tab : frame.tabs) {
    if (tab->health.collected()) return;
    const std::string& reason = tab->health.reason;
    const bool repeats = std::any_of(reasons.begin(), reasons.end(), [&](const std::string& earlier) {
      return earlier == reason ||
             (earlier.starts_with("no permission") && reason.starts_with("no permission"));
    });
    if (tab->health.state == State::off || repeats) continue;
    reasons.push_back(reason);
    named.push_back(tab->spec->id + ": " + reason);
  }
  if (!reasons.empty()) throw Failure(reasons.size() == 1 ? reasons[0] : join(named, "; "));
}

}  // namespace kerntop
