#include "engine/engine.hpp"

#include "base/destination.hpp"
#include "base/failure.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

// Empty if there is none, or the reader has merely gone.
std::string failure_text(const std::exception_ptr& failure) {
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const OutputClosed&) {
    return {};
  } catch (const std::exception& error) {
    return error_text(error);
  }
  return {};
}

Outlet::Retries retries_for(Engine::OnFailure on_failure) {
  if (on_failure == Engine::OnFailure::try_again_or_end) return Outlet::Retries::once_it_has_worked;
  return on_failure == Engine::OnFailure::try_again ? Outlet::Retries::always : Outlet::Retries::never;
}

constexpr const char* kNoWrites = "its disk takes no writes, or its mount hangs";

}  // namespace

Engine::Branch::Branch(std::shared_ptr<Sink> sink, Role its_role, std::shared_ptr<Wakeup> changed)
    : role(std::move(its_role)), outlet(std::move(sink), retries_for(role.on_failure), std::move(changed)) {}

bool Engine::Branch::ends_the_run() const {
  return (role.on_failure == OnFailure::end_the_run || role.on_failure == OnFailure::try_again_or_end) &&
         outlet.done();
}

int64_t Engine::Branch::blocked_ns() const {
  const int64_t since_ns = outlet.sink().blocked_since_ns();
  return since_ns == 0 ? 0 : monotonic_ns() - since_ns;
}

std::string Engine::Branch::trouble() const {
  if (const std::string text = failure_text(outlet.failure()); !text.empty() && !ends_the_run()) {
    return outlet.done() ? fmt::format("{} has stopped: {}", role.name, text)
                         : text + "; it is tried again with each frame";
  }
  if (role.may_pause || blocked_ns() < kTroubleAfterNs) return {};
  return fmt::format("{} is held up, because {}; its frames are merged and kept meanwhile", role.name,
                     kNoWrites);
}

void Engine::add_sink(std::shared_ptr<Sink> sink, Role role) {
  branches_.emplace_back(std::move(sink), std::move(role), changed_);
}

void Engine::set_progress(std::string progress) {
  progress_ = std::move(progress);
  publish_status();
}

void Engine::add_warning(std::string warning) {
  warnings_.push_back(std::move(warning));
  publish_status();
}

void Engine::publish_status() {
  std::vector<std::string> troubles = warnings_;
  for (const Branch& branch : branches_) troubles.push_back(branch.trouble());
  std::erase(troubles, "");
  const RunStatus status{progress_, join(troubles, "; ")};
  if (status == std::exchange(published_, status)) return;
  for (Branch& branch : branches_) branch.outlet.show(status);
}

bool Engine::take(const FramePtr& frame) {
  publish_status();
  bool more = true;
  for (Branch& branch : branches_) {
    for (changed_->clear(); settings_.source_can_wait && !branch.outlet.has_room(); changed_->clear()) {
      if (wait_readable({settings_.stop_fd}, 0)) return false;
      wait_readable({changed_->fd(), settings_.stop_fd}, -1);
    }
    // A file that hangs must not make a run of so many frames endless.
    const bool counts =
        branch.outlet.add(frame) || (!branch.role.may_pause && branch.blocked_ns() >= kGiveUpAfterNs);
    if (counts && &branch == &branches_.front()) ++frames_;
    if (branch.ends_the_run()) more = false;
  }
  return more && (settings_.iterations == 0 || frames_ < settings_.iterations) &&
         !wait_readable({settings_.stop_fd}, 0);
}

void Engine::await_sinks() {
  for (Branch& branch : branches_) branch.outlet.close();
  for (const Branch& branch : branches_) {
    for (changed_->clear(); !branch.outlet.done(); changed_->clear()) {
      const bool patient = branch.role.may_pause && !wait_readable({settings_.hurry_fd}, 0);
      if (!patient && branch.blocked_ns() >= kGiveUpAfterNs) break;
      wait_readable({changed_->fd()}, 100 * kMillisecond);
    }
  }
}

void Engine::throw_sinks_failures() const {
  std::vector<std::string> failures;
  for (const Branch& branch : branches_) {
    if (branch.outlet.done()) {
      failures.push_back(failure_text(branch.outlet.failure()));
      continue;
    }
    const int64_t behind_ns = branch.outlet.behind_ns();
    failures.push_back(
        fmt::format("{} {}, because {}", branch.role.name,
                    behind_ns > 0 ? "lacks the last " + format_duration(behind_ns) : "is not written",
                    branch.role.may_pause ? "nothing reads it" : kNoWrites));
  }
  std::erase(failures, "");
  if (!failures.empty()) throw Failure(join(failures, "; "));
}

void Engine::run(const std::function<void(const TakeFrame&)>& source) {
  try {
    source([this](const FramePtr& frame) { return take(frame); });
  } catch (const std::exception&) {
    await_sinks();
    throw;
  }
  await_sinks();
  throw_sinks_failures();
}

}  // namespace kerntop
