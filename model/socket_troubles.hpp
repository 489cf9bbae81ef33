#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace kerntop {

// What can be wrong with a socket. Of those that share a cause, the earlier is told.
enum class SocketTrouble : uint8_t {
  unaccepted,       // a listener's queue stands still
  slow_accept,      // it moves, but is long or overflows
  connect,          // gets no reply
  unacknowledged,   // bytes are sent again and again
  closed_window,    // and nothing is read at the other end
  loss,             // a connection moves, but loses time to retransmission
  gaps,             // likewise, as seen by the end that receives
  failed_connects,  // one after another is given up without a reply
  short_losses,     // one short connection after another loses time
};

// Their ids in facts, in that order.
constexpr std::array<std::string_view, 9> kSocketTroubleIds{
    "unaccepted", "slow_accept", "connect",         "unacknowledged", "closed_window",
    "loss",       "gaps",        "failed_connects", "short_losses"};

constexpr bool is_steady_loss(SocketTrouble trouble) {
  return trouble == SocketTrouble::loss || trouble == SocketTrouble::gaps;
}

constexpr std::string_view id_of(SocketTrouble trouble) {
  return kSocketTroubleIds.at(static_cast<size_t>(trouble));
}

constexpr std::optional<SocketTrouble> socket_trouble_with_id(std::string_view id) {
  const auto* found = std::ranges::find(kSocketTroubleIds, id);
  if (found == kSocketTroubleIds.end()) return std::nullopt;
  return static_cast<SocketTrouble>(found - kSocketTroubleIds.begin());
}

}  // namespace kerntop
