// Processes that burn a CPU, which may well be their job.
#include <fmt/core.h>

#include "findings/concerns.hpp"
#include "findings/rules.hpp"

namespace kerntop {

std::vector<Finding> rules::busy_processes(const Inquiry& inquiry) {
  // Other notes say more.
  constexpr double kSizeOfOneCpu = 0.01;
  std::vector<Finding> found;
  for (const RecordedConcern& concern : concerns_of(inquiry, concern_type::kBusy)) {
    const auto* user = concern.first(role::kUser);
    if (user == nullptr) continue;
    Finding finding{
        .id = concern.label->key,
        .kind = FindingKind::busy,
        .harm = Harm::none,
        .size = kSizeOfOneCpu * static_cast<double>(concern.number("percent")) / 100,
        .sentence = fmt::format("{} uses {}% of a CPU", user->party.words(), concern.number("percent")),
        .certain = true,
        .culprit = user->party};
    if (concern.number("kernel_percent") >= 50)
      finding.sentence += fmt::format(", {}% of that in the kernel", concern.number("kernel_percent"));
    if (const std::string& function = concern.text("function"); !function.empty()) {
      finding.sentence += fmt::format("; its hottest function is {}{}",
                                      concern.label->flag("in_kernel") ? "the kernel's " : "", function);
      finding.evidence.push_back(fmt::format("{}% of a moment's samples were in {}",
                                             concern.number("function_percent"), function_words(concern)));
    }
    if (user->party.pid != 0) {
      finding.confirm = fmt::format("top -H -b -n 2 -p {}", user->party.pid);
      if (inquiry.tab(tabs::kWhy)) finding.lead = {std::string(tabs::kWhy), {.pids = {user->party.pid}}};
    }
    found.push_back(std::move(finding));
  }
  return found;
}

}  // namespace kerntop
