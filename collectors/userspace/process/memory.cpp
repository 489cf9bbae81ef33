#include "collectors/userspace/process/memory.hpp"

#include <algorithm>

namespace kerntop {

std::string Memory::read(uint64_t address, size_t bytes) {
  const size_t charge = std::max(bytes, kLeastChargeBytes);
  if (charge > budget_bytes_) {
    budget_bytes_ = 0;
    return {};
  }
  budget_bytes_ -= charge;
  return bytes == 0 || address > INT64_MAX - bytes ? std::string() : fetch(address, bytes);
}

std::string Memory::read_all(uint64_t address, size_t bytes) {
  std::string found = read(address, bytes);
  if (found.size() == bytes) return found;
  if (is_spent()) fail("there is too much of its memory to read");
  fail("its memory is changing or damaged");
}

std::string Memory::c_string(uint64_t address, size_t most) {
  // In short steps, so that a capture holds little of what follows the string.
  constexpr size_t kStepBytes = 32;
  std::string text;
  while (text.size() < most) {
    const std::string step = read(address + text.size(), std::min(kStepBytes, most - text.size()));
    const size_t end = step.find('\0');
    text.append(step, 0, end);
    if (step.empty() || end != std::string::npos) break;
  }
  return text;
}

void add_run(ByteRuns& runs, uint64_t address, std::string_view bytes) {
  if (bytes.empty()) return;
  auto run = runs.upper_bound(address);
  if (run != runs.begin() && std::prev(run)->first + std::prev(run)->second.size() >= address) {
    --run;
  } else {
    run = runs.emplace_hint(run, address, "");
  }
  auto& [start, joined] = *run;
  joined.replace(address - start, bytes.size(), bytes);
  for (auto next = std::next(run); next != runs.end() && next->first <= start + joined.size();
       next = runs.erase(next))
    joined.append(next->second, std::min<size_t>(start + joined.size() - next->first, next->second.size()));
}

std::string CopiedMemory::fetch(uint64_t address, size_t bytes) {
  const auto next = runs_.upper_bound(address);
  if (next == runs_.begin()) return {};
  const auto& [start, run] = *std::prev(next);
  return address - start < run.size() ? run.substr(address - start, bytes) : std::string();
}

}  // namespace kerntop
