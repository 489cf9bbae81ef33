#include "model/wait_kinds.hpp"

#include <algorithm>
#include <array>

namespace kerntop {
namespace {

constexpr std::array<std::string_view, 7> kCauseNames{"cpu",    "quota", "lock", "peer",
                                                      "memory", "disk",  "other"};

constexpr std::array kWaitKinds{
#define WAIT_KIND(name, ...) &waits::name,
#include "model/wait_kinds.def"
#undef WAIT_KIND
};

const WaitKind* first_kind_with(std::string_view WaitKind::*member, std::string_view text) {
  const auto* found =
      std::ranges::find_if(kWaitKinds, [&](const WaitKind* kind) { return kind->*member == text; });
  return found != kWaitKinds.end() && !text.empty() ? *found : nullptr;
}

}  // namespace

std::string_view cause_name(Cause cause) { return kCauseNames.at(static_cast<size_t>(cause)); }

Cause cause_of(const Label& label) {
  const auto* found = std::ranges::find(kCauseNames, label.name);
  return found != kCauseNames.end() ? static_cast<Cause>(found - kCauseNames.begin()) : Cause::other;
}

const WaitKind* WaitKind::with_words(std::string_view text) {
  return first_kind_with(&WaitKind::words, text);
}

const WaitKind* WaitKind::with_type(std::string_view text) { return first_kind_with(&WaitKind::type, text); }

}  // namespace kerntop
