#include "collectors/userspace/symbols/symbol_names.hpp"

#include <cxxabi.h>
#include <unistd.h>

// Or libiberty declares a basename() that differs from the C library's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <array>
#include <cstdlib>

#include "base/handles.hpp"
#include "base/text.hpp"
#include "collectors/userspace/process/mappings.hpp"
#include "collectors/userspace/symbols/name_messages.hpp"

namespace kerntop {
namespace {

// Rust's "<Type as Trait>::method" becomes "Type::method", or a shortened name would lose its type.
std::string with_plain_type(std::string name) {
  if (!name.starts_with('<')) return name;
  size_t type_end = std::string::npos;
  for (size_t at = 0, depth = 0; at < name.size(); ++at) {
    if (depth == 1 && name.compare(at, 4, " as ") == 0) type_end = std::min(type_end, at);
    if (name[at] == '<') ++depth;
    if (name[at] == '>' && name[at - 1] != '-' && --depth == 0)
      return name.substr(1, std::min(type_end, at) - 1) + name.substr(at + 1);
  }
  return name;
}

void apply_perf_line(std::string_view line, AddressNames& names) {
  const uint64_t start = take_hex(line);
  const uint64_t size = take_hex(line);
  if (line.empty()) return;
  for (auto each = names.lower_bound(start); each != names.end() && each->first - start < size; ++each)
    each->second = line;
}

}  // namespace

std::string readable_symbol(std::string_view symbol) {
  std::string plain(symbol.substr(0, symbol.find('@')));
  if (!plain.starts_with("_Z") && !plain.starts_with("_R")) return plain;
  // Rust comes first, since its older names are valid C++ ones too.
  if (const Owned<char, free> rust(rust_demangle(plain.c_str(), DMGL_NO_OPTS)); rust)
    return shorten_symbol(with_plain_type(rust.get()), kLongestSymbol);
  const Owned<char, free> demangled(abi::__cxa_demangle(plain.c_str(), nullptr, nullptr, nullptr));
  return demangled ? shorten_symbol(demangled.get(), kLongestSymbol) : plain;
}

bool is_better_alias(std::string_view one, std::string_view other) {
  const auto rank = [](std::string_view name) {
    return std::pair(name.find_first_not_of('_'), name.substr(0, name.find('@')).size());
  };
  return rank(one) < rank(other);
}

void read_perf_map(int file, AddressNames& names) {
  constexpr size_t kLongestLine = 2 * kLongestSymbol;
  std::array<char, 65536> block{};
  // To read a file of any size would push others' pages out of the cache. The newest lines are at the end.
  constexpr off_t kMostBytes = 64 << 20U;
  const off_t start = std::max<off_t>(lseek(file, 0, SEEK_END) - kMostBytes, 0);
  lseek(file, start, SEEK_SET);
  std::string line;
  bool whole = start == 0;
  off_t left = kMostBytes;
  for (ssize_t count = 0; left > 0 && (count = read(file, block.data(), block.size())) > 0; left -= count) {
    for (std::string_view rest(block.data(), static_cast<size_t>(count));;) {
      const size_t end = rest.find('\n');
      line += rest.substr(0, std::min(end, kLongestLine - line.size()));
      // A last line without its end is still being written.
      if (end == std::string::npos) break;
      if (std::exchange(whole, true)) apply_perf_line(line, names);
      line.clear();
      rest.remove_prefix(end + 1);
    }
  }
}

}  // namespace kerntop
