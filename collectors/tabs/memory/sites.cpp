#include "collectors/tabs/memory/sites.hpp"

#include <algorithm>
#include <array>

namespace kerntop {
namespace {

bool is_allocator(std::string_view function) {
  constexpr std::array<std::string_view, 17> kPrefixes{
      "trace_event_",    "perf_trace_",      "traceiter_",          "ftrace_trace_stack",
      "trace_buffer_",   "alloc_pages",      "alloc_frozen_pages",  "folio_alloc",
      "vma_alloc_folio", "vma_alloc_zeroed", "get_free_pages",      "get_zeroed_page",
      "vmalloc",         "vzalloc",          "vm_area_alloc_pages", "filemap_alloc_folio",
      "kvmalloc"};
  function.remove_prefix(std::min(function.find_first_not_of('_'), function.size()));
  return std::ranges::any_of(kPrefixes,
                             [&](std::string_view prefix) { return function.starts_with(prefix); });
}

}  // namespace

LabelPtr AllocationSites::label(std::span<const uint64_t> addresses) {
  constexpr size_t kMostRemembered = 20'000;
  addresses = addresses.first(std::min(addresses.size(), kMostFrames));
  uint64_t hash = 0;
  for (const uint64_t address : addresses) hash = mix(hash, address);
  if (const LabelPtr* known = labels_.find(hash)) return *known;
  if (labels_.size() >= kMostRemembered) forget();

  std::vector<std::string> frames = addresses.empty() ? std::vector<std::string>() : namer_(addresses);
  if (frames.empty()) return labels_[hash] = nullptr;
  if (const auto caller = std::ranges::find_if_not(frames, is_allocator); caller != frames.end())
    frames.erase(frames.begin(), caller);
  uint64_t key = 0;
  for (const std::string& frame : frames) key = mix(key, hash_text(frame));
  std::string innermost = frames[0];
  return labels_[hash] = keyed_label(key, std::move(innermost), {{"frames", std::move(frames)}});
}

}  // namespace kerntop
