#include <fmt/core.h>

#include "findings/loss_words.hpp"
#include "findings/pages.hpp"

namespace kerntop {

std::vector<Section> pages::culprits(const Inquiry& inquiry) {
  const Value least_ns = inquiry.frame.interval_ns / 1000;
  Section culprits{"Culprits", {}};
  Section limits{"Limits being hit", {}};
  for (const Loss& loss : losses(inquiry, least_ns)) {
    for (const Share& share : loss.shares) {
      if (share.caused_ns < least_ns) continue;
      const std::string time = format_duration(share.caused_ns);
      const std::string culprit = culprit_words(inquiry, loss, share);
      culprits.lines.push_back(
          fmt::format("{:>7}  {}: {}", time, activity_words(inquiry, loss, share), culprit));
      if (share.culprit.is_cgroup_limit())
        limits.lines.push_back(fmt::format("{}, which cost it {}", culprit, time));
    }
  }
  return {std::move(culprits), std::move(limits)};
}

}  // namespace kerntop
