#include "engine/sampler.hpp"

#include "base/failure.hpp"

namespace kerntop {
namespace {

// How long a frame waits for a collector. One that is later than this joins the next frame.
constexpr int64_t kGraceNs = 2 * kSecond;
constexpr int64_t kLastGraceNs = 6 * kSecond;

}  // namespace

Sampler::Sampler(const std::vector<LiveTab>& tabs, const Clock::Pace& pace, Finisher finisher)
    : pace_(pace), finisher_(std::move(finisher)) {
  for (const LiveTab& tab : tabs) {
    Lane& lane = lanes_.emplace_back();
    lane.spec = tab.spec;
    try {
      lane.thread = std::make_unique<CollectorThread>(tab, wakeup_);
    } catch (const Failure& failure) {
      lane.why_no_thread = failure.what();
    }
  }
}

Sampler::~Sampler() {
  // They all detach at once.
  for (const Lane& lane : lanes_) {
    if (lane.thread) lane.thread->request_exit();
  }
}

uint64_t Sampler::cut() {
  const uint64_t next = ticks_ + 1;
  cutting_ = true;
  wakeup_.signal();
  return next;
}

void Sampler::end() {
  ending_ = true;
  wakeup_.signal();
}

void Sampler::abandon() {
  abandoned_ = true;
  end();
}

void Sampler::set_interval(int64_t interval_ns) {
  new_interval_ns_ = interval_ns;
  wakeup_.signal();
}

void Sampler::set_collecting(size_t tab, bool on) {
  if (lanes_[tab].thread) lanes_[tab].thread->set_wanted(on);
}

void Sampler::restart(size_t tab) {
  if (lanes_[tab].thread) lanes_[tab].thread->restart();
}

bool Sampler::stop_streaming(const std::string& reason) {
  bool any = false;
  for (size_t tab = 0; tab < lanes_.size(); ++tab) {
    if (!lanes_[tab].spec->streams || !collecting(tab)) continue;
    lanes_[tab].thread->stop_because(reason);
    any = true;
  }
  return any;
}

void Sampler::issue_tick(bool last) {
  issued_ = {++ticks_, monotonic_ns(), wall_ns(), last};
  for (const Lane& lane : lanes_) {
    if (lane.thread) lane.thread->tick(issued_);
  }
}

void Sampler::tick_if_due() {
  if (issued_.last) return;
  if (const int64_t interval_ns = new_interval_ns_.exchange(0)) clock_->set_interval(interval_ns);
  const int64_t now = monotonic_ns();
  const bool due = now >= clock_->due_ns();
  const bool last = (due && clock_->advance(now)) || ending_;
  if (cutting_.exchange(false) || due || last) issue_tick(last);
}

FramePtr Sampler::start(int stop_fd) {
  // Attaching takes kernel locks that a stalled task may hold. Those that are through go on without the rest.
  const int64_t give_up_ns = monotonic_ns() + 60 * kSecond;
  const auto attaching = std::mem_fn(&Lane::switching);
  for (wakeup_.clear(); std::any_of(lanes_.begin(), lanes_.end(), attaching) &&
                        (monotonic_ns() < give_up_ns || std::all_of(lanes_.begin(), lanes_.end(), attaching));
       wakeup_.clear()) {
    if (ending_ || wait_readable({stop_fd}, 0)) return nullptr;
    wait_readable({wakeup_.fd(), stop_fd}, kSecond);
  }
  issue_tick(false);
  clock_.emplace(pace_, issued_.monotonic_ns);
  silent_since_ns_ = issued_.monotonic_ns;
  return next(-1, -1);
}

void Sampler::run(const TakeFrame& take, int stop_fd, int other_stop_fd) {
  for (FramePtr frame; !emitted_.last && (frame = next(stop_fd, other_stop_fd)) && take(frame);)
    frame.reset();
}

bool Sampler::gather() {
  for (bool moved = true; moved;) {
    moved = false;
    for (Lane& lane : lanes_) {
      while (lane.thread && lane.reached < std::max(gathering_.number, emitted_.number + 1) &&
             lane.thread->queue().front() != nullptr) {
        CollectorThread::Delivery delivery = *lane.thread->queue().pop();
        lane.arrived.push_back(std::move(delivery.snapshot));
        lane.reached = delivery.tick.number;
        if (lane.reached <= gathering_.number) continue;
        gathering_ = delivery.tick;
        const bool patient = gathering_.last || expects_end_ || emitted_.number == 0;
        give_up_ns_ = std::max(gathering_.monotonic_ns + (patient ? kLastGraceNs : kGraceNs),
                               monotonic_ns() + 200 * kMillisecond);
        moved = true;
      }
    }
  }
  return std::all_of(lanes_.begin(), lanes_.end(), [&](const Lane& lane) {
    return !lane.thread || lane.reached >= gathering_.number || lane.switching();
  });
}

FramePtr Sampler::emit() {
  auto frame = std::make_shared<Frame>();
  frame->tick = gathering_.number;
  frame->time_ns = std::max<int64_t>(gathering_.wall_ns, 0);
  frame->interval_ns = gathering_.monotonic_ns - emitted_.monotonic_ns;
  for (Lane& lane : lanes_) {
    if (!lane.thread) {
      frame->tabs.push_back(empty_snapshot(lane.spec, State::unavailable, lane.why_no_thread));
      continue;
    }
    if (!lane.arrived.empty()) {
      frame->tabs.push_back(merge(std::exchange(lane.arrived, {})));
    } else if (lane.switching()) {
      frame->tabs.push_back(empty_snapshot(lane.spec, State::off));
    } else {
      frame->tabs.push_back(empty_snapshot(lane.spec, State::degraded,
                                           "the collector is late; its counts will be in a later frame"));
    }
  }
  emitted_ = gathering_;
  finisher_(*frame);
  return frame;
}

FramePtr Sampler::next(int stop_fd, int other_stop_fd) {
  const bool threadless =
      std::none_of(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return lane.thread != nullptr; });
  for (;;) {
    wakeup_.clear();
    if (abandoned_) return nullptr;
    if (wait_readable({stop_fd, other_stop_fd}, 0)) {
      ending_ = true;
      stop_fd = other_stop_fd = -1;
    }
    // The frame of the first tick tells only how things stand, so no other tick may fall into it.
    if (emitted_.number != 0) tick_if_due();
    const bool complete = gather();
    const int64_t now = monotonic_ns();
    // If no collector at all answers a tick, a frame says so.
    if (gathering_.number > emitted_.number || issued_.number == emitted_.number) {
      silent_since_ns_ = now;
    } else if (threadless || now - silent_since_ns_ > kLastGraceNs) {
      gathering_ = issued_;
      give_up_ns_ = now + kGraceNs;
      continue;
    }
    const bool begun = gathering_.number > emitted_.number;
    if (begun && (complete || now >= give_up_ns_)) return emit();
    int64_t wake_ns = begun ? give_up_ns_ : now + kGraceNs;
    if (emitted_.number != 0 && !issued_.last) wake_ns = std::min(wake_ns, clock_->due_ns());
    wait_readable({wakeup_.fd(), stop_fd, other_stop_fd}, std::max<int64_t>(wake_ns - now, 0));
  }
}

}  // namespace kerntop
