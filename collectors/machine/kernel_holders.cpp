#include "collectors/machine/kernel_holders.hpp"

#include <algorithm>
#include <map>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

std::vector<NamedBytes> largest_first(const std::map<std::string, Value>& sums) {
  std::vector<NamedBytes> all;
  for (const auto& [name, bytes] : sums) {
    if (bytes > 0) all.push_back({name, bytes});
  }
  std::ranges::stable_sort(all, std::greater(), &NamedBytes::bytes);
  return all;
}

}  // namespace

std::vector<NamedBytes> slab_caches(const std::string& slabinfo) {
  constexpr size_t kPagesPerSlab = 5;
  constexpr size_t kSlabs = 14;
  std::map<std::string, Value> sums;
  for (const std::string& line : split(slabinfo, "\n")) {
    const std::vector<std::string> words = split(line, " ");
    if (words.size() <= kSlabs) continue;
    sums[words[0]] += number_after(words[kPagesPerSlab], "").value_or(0) *
                      number_after(words[kSlabs], "").value_or(0) * page_bytes();
  }
  return largest_first(sums);
}

// Such as "0x...-0x... 8192 zfs_alloc+0x10/0x80 [zfs] pages=1 vmalloc N0=1". An area without pages only maps
// others'.
std::vector<NamedBytes> vmalloc_owners(const std::string& vmallocinfo) {
  std::map<std::string, Value> sums;
  for (const std::string& line : split(vmallocinfo, "\n")) {
    const std::vector<std::string> words = split(line, " ");
    const auto pages =
        std::ranges::find_if(words, [](const std::string& word) { return word.starts_with("pages="); });
    if (pages == words.end() || pages - words.begin() < 3) continue;
    const bool of_module = words[3].starts_with('[');
    const std::string owner = of_module ? "module " + words[3].substr(1, words[3].size() - 2)
                                        : words[2].substr(0, words[2].find('+'));
    sums[owner] += number_after(*pages, "pages=").value_or(0) * page_bytes();
  }
  return largest_first(sums);
}

}  // namespace kerntop
