#include "collectors/import/perf_symbols.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <charconv>
#include <sstream>

#include "base/handles.hpp"

namespace kerntop {

void PerfSymbols::load(const Host& recorded) {
  tried_ = true;
  utsname running{};
  uname(&running);
  if (recorded_text_ == 0 || recorded.release != running.release || recorded.name != running.nodename) return;
  const std::string kallsyms = read_file("/proc/kallsyms").value_or("");
  const size_t name = kallsyms.find(" _text\n");
  if (name == std::string::npos) return;
  const size_t line = kallsyms.rfind('\n', name) + 1;
  std::from_chars(kallsyms.data() + line, kallsyms.data() + name, running_text_, 16);
  std::istringstream text(kallsyms);
  if (running_text_ != 0) symbols_.emplace(text);
}

std::vector<std::string> PerfSymbols::name(const Host& recorded, std::span<const uint64_t> addresses) {
  // More than any kernel's code. Modules lie further off.
  constexpr uint64_t kLargestKernel = 128 << 20;
  if (!tried_) load(recorded);
  std::vector<std::string> names;
  names.reserve(addresses.size());
  for (const uint64_t address : addresses) {
    // Each boot puts the kernel elsewhere, and its modules elsewhere again.
    const uint64_t offset = address - recorded_text_;
    const uint64_t now = running_text_ + offset - 1;
    const bool comparable = symbols_ && (running_text_ == recorded_text_ || symbols_->in_core_text(now));
    if (const auto function = comparable ? symbols_->function(now) : std::nullopt) {
      names.emplace_back(*function);
    } else {
      names.push_back(offset < kLargestKernel ? fmt::format("_text+{:#x}", offset)
                                              : fmt::format("{:#x}", address));
    }
  }
  return names;
}

}  // namespace kerntop
