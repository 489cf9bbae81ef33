#include "collectors/tabs/memory/module_areas.hpp"

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

using Load = MemoryLedger::Load;

// A module's init code is freed after it has run. The address that called vmalloc then has no name, or
// the name of a module that came later. What settles it is that a large area needs page tables, which
// do show in the page events of the load that made it.
uint32_t find_taker(const std::vector<std::string>& words, Value bytes, int64_t first_seen_ns,
                    const std::vector<Load>& loads) {
  constexpr Value kBytesPerTableByte = 512;
  const bool in_module = words[3].starts_with('[');
  if (!in_module && !words[2].starts_with("0x")) return 0;
  const Load* named = nullptr;
  const Load* busiest = nullptr;
  for (const Load& load : loads) {
    if (load.began_ns > first_seen_ns) continue;
    if (words[3] == "[" + load.module + "]") named = &load;
    if (busiest == nullptr || load.init_bytes > busiest->init_bytes) busiest = &load;
  }
  if (busiest == nullptr) return 0;
  const auto could_have = [&](const Load& load) { return load.init_bytes >= bytes / kBytesPerTableByte; };
  if (named != nullptr && (could_have(*named) || !could_have(*busiest))) return named->account;
  return !in_module || could_have(*busiest) ? busiest->account : 0;
}

}  // namespace

std::vector<std::pair<uint32_t, Value>> ModuleAreas::update(std::string_view vmallocinfo, int64_t read_ns,
                                                            int64_t page_size, const std::vector<Load>& loads,
                                                            Value (*image_bytes)(const std::string& module)) {
  for (const Load& load : loads) {
    std::erase_if(modules_, [&](const Load& known) { return known.account == load.account; });
    modules_.push_back(load);
  }
  FlatMap<Area> present;
  FlatMap<Value> bytes_by_account;
  for (const std::string& line : split(vmallocinfo, "\n")) {
    const size_t pages_at = line.find(" pages=");
    const std::vector<std::string> words =
        pages_at != std::string::npos ? split(line, " ") : std::vector<std::string>();
    if (words.size() < 4) continue;
    const Value bytes =
        number_after(std::string_view(line).substr(pages_at), " pages=").value_or(0) * page_size;
    // With kptr_restrict every address reads as 0, and areas of one size differ only in their order.
    uint64_t key = mix(hash_text(words[0]), hash_text(words[1]));
    while (present.find(key) != nullptr) key = mix(key, 0);
    const Area* known = areas_.find(key);
    Area area = known != nullptr ? *known : Area{read_ns, 0};
    if (area.account == 0) area.account = find_taker(words, bytes, area.first_seen_ns, loads);
    present[key] = area;
    bytes_by_account[area.account] += bytes;
  }
  areas_ = std::move(present);

  std::vector<std::pair<uint32_t, Value>> sizes;
  std::erase_if(modules_, [&](const Load& module) {
    sizes.emplace_back(module.account, bytes_by_account[module.account] + image_bytes(module.module));
    return module.finished && sizes.back().second == 0;
  });
  return sizes;
}

}  // namespace kerntop
