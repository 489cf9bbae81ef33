#include "findings/loss_weights.hpp"

#include <cmath>

#include "findings/ranking.hpp"

namespace kerntop {
namespace {

// How much a stall counts for, where that is less than in full.
constexpr double kOwnRequestsWeight = 0.15;
constexpr double kOwnThreadsWeight = 0.1;
constexpr double kOwnMemoryWeight = 0.3;
constexpr double kInterruptsWeight = 0.2;     // much of a network server's own work is done in them
constexpr double kDirtyLimitWeight = 0.5;     // it is how the kernel paces any large write
constexpr double kUnknownOnCpuWeight = 0.05;  // mostly idle CPUs waking up
constexpr double kUnknownWeight = 0.5;
constexpr double kKernelThreadWeight = 0.1;
constexpr double kItsLikeWeight = 0.2;

// A process is harmed once it loses this part of its time to others than its like.
constexpr double kHarmful = 0.1;
// A hog would use all that it could get, so it has to lose this part of what it wants.
constexpr double kHarmfulToHog = 0.3;
// Two hogs share a CPU fairly if one gets at least this part of what the other does.
constexpr double kFair = 0.5;

double weight_of(const Loss& loss, const Share& share) {
  if (loss.is_own(share)) {
    if (loss.cause == Cause::memory) return kOwnMemoryWeight;
    return loss.cause == Cause::disk ? kOwnRequestsWeight : kOwnThreadsWeight;
  }
  // This is kerntop's own turn on a CPU, while that is small.
  if (share.culprit.kind == Culprit::Kind::many_processes && share.cgroup->key == none_label()->key) return 0;
  if (share.culprit.kind == Culprit::Kind::interrupts) return kInterruptsWeight;
  if (share.culprit.kind == Culprit::Kind::dirty_limit) return kDirtyLimitWeight;
  if (share.culprit.is_known()) return 1;
  return loss.cause == Cause::cpu ? kUnknownOnCpuWeight : kUnknownWeight;
}

// Whether the two merely share a CPU or a disk as equals, or as parts of one job, like the compilers of a
// build.
bool is_its_like(const Loss& loss, const Share& share, const Appetites& appetites) {
  if ((loss.cause != Cause::cpu && loss.cause != Cause::disk) || share.culprit.type() != CulpritType::process)
    return false;
  if (loss.is_own(share)) return true;
  const Appetites::Appetite victim = appetites.of(*loss.victim);
  const Appetites::Appetite rival = appetites.of(*share.label);
  const bool same_name = share.label->name == loss.victim->name;
  // Those that have no row of their own may have no cgroup either.
  const bool same_cgroup = share.cgroup->key == loss.cgroup->key || share.cgroup->key == other_label()->key;
  if (loss.cause == Cause::cpu && victim.is_hog()) {
    if (rival.wanted_ns == 0)
      return same_cgroup && (same_name || share.culprit.kind == Culprit::Kind::many_processes);
    return (same_cgroup || same_name) && victim.served() >= kFair * rival.served();
  }
  return same_cgroup && (loss.victim->exited || victim.leads_hogs || (same_name && !rival.is_hog()));
}

// Parts of a loss, each with its weight.
struct Parts {
  double its_like = 0;
  double others = 0;
};

// Culprits beyond the largest few are taken to be like those.
Parts parts_of(const Loss& loss, const Appetites& appetites) {
  double total_ns = 0;
  for (const Share& share : loss.shares) total_ns += static_cast<double>(share.caused_ns);
  Parts parts;
  for (const Share& share : loss.shares)
    (is_its_like(loss, share, appetites) ? parts.its_like : parts.others) +=
        weighed_ns(loss, share) / std::max(total_ns, 1.0);
  return parts;
}

}  // namespace

double weighed_ns(const Loss& loss, const Share& share) {
  return weight_of(loss, share) * static_cast<double>(share.caused_ns);
}

LossWeight weigh(const Loss& loss, const Loss& lately, const Appetites& appetites) {
  const Parts parts = parts_of(lately, appetites);
  const Appetites::Appetite victim = appetites.of(*loss.victim);
  const double importance = loss.victim->flag("kernel_thread") ? kKernelThreadWeight : 1;
  const double threads = importance * share_of(loss.lost_ns, loss.interval_ns);
  // A process that keeps many CPUs busy loses a little on each.
  const double busy_threads = std::max(1.0, share_of(victim.work_ns, loss.interval_ns));
  if (threads * (parts.its_like + parts.others) < kFriction * busy_threads) return {};

  const double size = threads * (parts.its_like * kItsLikeWeight + parts.others);
  // One good interval does not end the harm.
  const double harmed_threads =
      parts.others * std::max(threads, importance * share_of(lately.lost_ns, lately.interval_ns));
  const bool is_hog = loss.cause == Cause::cpu && victim.is_hog();
  const double harmful = std::max(kHarmful * busy_threads,
                                  is_hog ? kHarmfulToHog * share_of(victim.wanted_ns, loss.interval_ns) : 0);
  return {size > 1 ? 1 + std::log(size) : size, harmed_threads >= harmful ? Harm::slows : Harm::none};
}

}  // namespace kerntop
