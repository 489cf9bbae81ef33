#include "collectors/userspace/runtimes/go/layouts.hpp"

#include <array>
#include <charconv>

#include "base/failure.hpp"

namespace kerntop {
namespace {

constexpr std::array<GoLayout, 4> kGoLayouts{{
    {18, 22, 104, 144, 152, 168, 24},
    {23, 24, 104, 152, 160, 176, 24},
    {25, 25, 96, 144, 152, 168, 24},
    {26, 26, 96, 144, 152, 168, 32},
}};

}  // namespace

const GoLayout& go_layout(std::string_view version) {
  constexpr std::string_view kPrefix = "go1.";
  int release = 0;
  if (version.starts_with(kPrefix)) std::from_chars(version.begin() + kPrefix.size(), version.end(), release);
  for (const GoLayout& layout : kGoLayouts) {
    if (release >= layout.first_release && release <= layout.last_release) return layout;
  }
  fail("it was built by {}, and only Go 1.{} to 1.{} are known", version, kGoLayouts.front().first_release,
       kGoLayouts.back().last_release);
}

}  // namespace kerntop
