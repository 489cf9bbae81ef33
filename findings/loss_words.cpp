#include "findings/loss_words.hpp"

#include <fmt/core.h>

#include "findings/lock_words.hpp"
#include "model/device_names.hpp"

namespace kerntop {
namespace {

std::string limit_value(Culprit::Kind limit, const Label& cgroup) {
  const auto amount = [&](const char* field, Unit unit) {
    const auto* value = cgroup.field<int64_t>(field);
    return value != nullptr ? format_value(unit, *value) : "";
  };
  if (limit == Culprit::Kind::memory_max) return amount("memory_limit_bytes", Unit::bytes);
  if (limit == Culprit::Kind::memory_high) return amount("memory_high_bytes", Unit::bytes);
  if (limit == Culprit::Kind::io_max) return cgroup.text("io_limit");
  const std::string quota = limit == Culprit::Kind::cpu_max ? amount("cpu_quota_ns", Unit::nanoseconds) : "";
  return quota.empty() ? "" : quota + " per " + amount("cpu_period_ns", Unit::nanoseconds);
}

// A disk goes by the name that people know.
Culprit as_known(const Share& share) {
  const bool is_its_device =
      share.culprit.kind == Culprit::Kind::disk && share.culprit.subject == share.device->name;
  return is_its_device ? Culprit{Culprit::Kind::disk, usual_name(*share.device)} : share.culprit;
}

// Empty unless the wait is for a kernel lock.
std::string lock_activity(const Inquiry& inquiry, const Loss& loss, const Share& share) {
  const bool spinning = share.wait->name == waits::spinning.words;
  if (!spinning && share.wait->name != waits::kernel_lock.words) return {};
  const std::string lock = kernel_lock_words(inquiry, loss, share, spinning);
  if (!lock.empty()) return (spinning ? "spinning on " : "waiting for ") + lock;
  return std::string((spinning ? waits::spinning : waits::kernel_lock).activity) +
         (inquiry.tab(tabs::kLocks) ? "" : " (the locks tab would name it)");
}

}  // namespace

Party culprit_party(const Inquiry& inquiry, const Share& share) {
  Party party =
      share.culprit.kind == Culprit::Kind::process ? inquiry.party(*share.label) : Party::of(as_known(share));
  if (party.cgroup.empty() && is_named(*share.cgroup)) party.cgroup = share.cgroup->name;
  return party;
}

std::string culprit_words(const Inquiry& inquiry, const Loss& loss, const Share& share) {
  if (loss.is_own(share)) {
    if (loss.cause == Cause::disk) return "its own requests";
    return loss.cause == Cause::memory ? "its own use of memory" : "its own threads";
  }
  if (share.culprit.is_cgroup_limit()) {
    const std::string value = limit_value(share.culprit.kind, *share.cgroup);
    return share.culprit.words() + (value.empty() ? "" : " of " + value) +
           (is_named(*share.cgroup) ? " in cgroup " + share.cgroup->name : "");
  }
  if (share.culprit.kind != Culprit::Kind::process) return as_known(share).words();
  const bool* certain = share.label->field<bool>("certain");
  return inquiry.party(*share.label)
      .words(certain != nullptr && !*certain ? "a guess"
             : share.label->exited           ? "exited"
                                             : "");
}

std::string activity_words(const Inquiry& inquiry, const Loss& loss, const Share& share) {
  if (loss.cause == Cause::cpu) return std::string(waits::run_queue.activity);
  if (loss.cause == Cause::quota) return std::string(waits::quota.activity);
  const std::string device = is_named(*share.device) ? " on " + usual_name(*share.device) : "";
  if (std::string lock = lock_activity(inquiry, loss, share); !lock.empty()) return lock + device;
  if (const WaitKind* kind = WaitKind::with_words(share.wait->name))
    return std::string(kind->activity) + device;
  // Any other wait goes by its kernel function.
  if (is_named(*share.wait)) return "in " + share.wait->name + device;
  if (loss.cause == Cause::other) return std::string(waits::nameless.activity);
  return fmt::format("waiting for {}{}{}", loss.cause == Cause::memory ? "" : "a ", cause_name(loss.cause),
                     device);
}

}  // namespace kerntop
