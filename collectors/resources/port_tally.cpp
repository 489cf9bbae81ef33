#include "collectors/resources/port_tally.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "base/text.hpp"

namespace kerntop {
namespace {

uint32_t hexadecimal(std::string_view digits) {
  uint32_t number = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), number, 16);
  return number;
}

// Such as "0100007F:1F90". Each word of the address is in the machine's byte order.
std::string destination_text(std::string_view end) {
  constexpr size_t kWordDigits = 8;
  const size_t colon = end.find(':');
  const uint32_t port = hexadecimal(end.substr(colon + 1));
  std::array<uint32_t, 4> words{};
  for (size_t word = 0; word < words.size() && (word + 1) * kWordDigits <= colon; ++word)
    words.at(word) = hexadecimal(end.substr(word * kWordDigits, kWordDigits));
  if (port == 0) return {};
  std::array<char, INET6_ADDRSTRLEN> text{};
  const bool is_v4 = colon == kWordDigits;
  inet_ntop(is_v4 ? AF_INET : AF_INET6, words.data(), text.data(), text.size());
  return is_v4 ? fmt::format("{}:{}", text.data(), port) : fmt::format("[{}]:{}", text.data(), port);
}

}  // namespace

void PortTally::add(std::string_view line) {
  constexpr uint32_t kTimeWait = 6;
  constexpr size_t kMostDestinations = 100'000;
  // The rest of the line is many more words.
  constexpr size_t kUsefulBytes = 100;
  const std::vector<std::string> words = split(line.substr(0, kUsefulBytes), " ");
  if (words.size() < 4 || words[1].find(':') == std::string::npos || words[2].find(':') == std::string::npos)
    return;
  const size_t colon = words[1].find(':');
  const uint32_t port = hexadecimal(std::string_view(words[1]).substr(colon + 1));
  if (port < first_ || port > last_) return;
  ports_.insert(port);
  const std::string ends = words[1].substr(0, colon + 1) + words[2];
  if (by_ends_.size() >= kMostDestinations && !by_ends_.contains(ends)) return;
  Use& use = by_ends_[ends];
  if (use.ports++ == 0) use.destination = words[2];
  if (hexadecimal(words[3]) == kTimeWait) ++use.waiting;
}

PortTally::Use PortTally::busiest() const {
  const auto most =
      std::ranges::max_element(by_ends_, {}, [](const auto& entry) { return entry.second.ports; });
  if (most == by_ends_.end()) return {};
  return {most->second.ports, most->second.waiting, destination_text(most->second.destination)};
}

}  // namespace kerntop
