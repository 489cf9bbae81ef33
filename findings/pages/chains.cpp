#include <fmt/core.h>

#include "base/text.hpp"
#include "findings/hangs.hpp"
#include "findings/pages.hpp"

namespace kerntop {
namespace {

void add_member(const std::string& title, const std::string& kernel, const std::string& user, Section& into) {
  into.lines.push_back(title);
  if (!kernel.empty()) into.lines.push_back("    kernel: " + kernel);
  if (!user.empty()) into.lines.push_back("    user:   " + user);
}

Section explain_hang(const Inquiry& inquiry, const Hang& hang) {
  constexpr size_t kMostTids = 8;
  const auto stack = [](const Label& label, std::string_view field) {
    return join(label.texts(field), " < ");
  };
  const auto between = [&](std::string_view field, size_t index) {
    return index < hang.thread->texts(field).size() ? hang.thread->texts(field)[index] : std::string();
  };
  Section section{"Chain of waits", {tell_chain(inquiry, hang, subject_of(inquiry, hang)) + "."}};
  const std::vector<std::string>& steps = hang.steps();
  std::string who = member_name(hang, 0) + " waits ";
  if (hang.tids.size() > 1) {
    who = fmt::format("{} threads (", hang.tids.size());
    for (size_t index = 0; index < std::min(hang.tids.size(), kMostTids); ++index)
      who += fmt::format("{}{}", index == 0 ? "" : ", ", hang.tids[index]);
    who += hang.tids.size() > kMostTids ? ", ...) wait " : ") wait ";
  }
  add_member("  " + who + whole_step(hang, 0), stack(*hang.thread, "frames"),
             stack(*hang.thread, "user_frames"), section);
  for (size_t step = 1; step < steps.size(); ++step) {
    add_member(fmt::format("  {} waits {}", member_name(hang, step), whole_step(hang, step)),
               between("between_stacks", step - 1), between("between_user_stacks", step - 1), section);
  }
  const auto& cgroup = hang.owner->text("cgroup");
  add_member(fmt::format("  {}{} is the root", caption(*hang.owner), cgroup.empty() ? "" : " in " + cgroup),
             stack(*hang.owner, "frames"), stack(*hang.owner, "user_frames"), section);
  return section;
}

}  // namespace

std::vector<Section> pages::chains(const Inquiry& inquiry) {
  constexpr size_t kMostChains = 10;
  std::vector<Hang> hangs = hangs_in(inquiry, true);
  // A brief wait that a tick happened to catch would draw the eye from the one that took the time.
  constexpr Value kBriefDivisor = 10;
  std::optional<View> why = inquiry.view(tabs::kWhy, {});
  const Value stalled_ns = why ? std::min(why->value(View::kRoot, "stall_ns"), inquiry.frame.interval_ns) : 0;
  std::erase_if(hangs, [&](const Hang& hang) {
    return hang.age_ns < std::min(stalled_ns / kBriefDivisor, kSecond) && !hang.root_is_halted();
  });
  std::vector<Section> sections;
  for (size_t index = 0; index < std::min(hangs.size(), kMostChains); ++index)
    sections.push_back(explain_hang(inquiry, hangs[index]));
  if (hangs.size() > kMostChains)
    sections.back().lines.push_back(
        fmt::format("{} newer chains are left out; the stuck tab has them.", hangs.size() - kMostChains));
  return sections;
}

}  // namespace kerntop
