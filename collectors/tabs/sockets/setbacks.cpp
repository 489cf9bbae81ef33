#include "collectors/tabs/sockets/setbacks.hpp"

#include "base/flat_map.hpp"
#include "collectors/sockets/endpoint.hpp"

namespace kerntop {
namespace {

// Less may be a long round trip, or a client that tries IPv6 and IPv4 together and keeps the quicker.
constexpr int64_t kLeastSetbackNs = 400 * kMillisecond;
constexpr size_t kSetbacksToTell = 3;
// The trouble is over once the last is this old.
constexpr int64_t kCurrentNs = 3 * kSecond;
constexpr size_t kMostSetbacksEach = 256;
constexpr size_t kMostEndpoints = 256;

}  // namespace

void Setbacks::add(uint64_t process, const ConnectionWatch& watch, bool closed, int64_t now_ns) {
  const Socket& socket = watch.socket();
  const bool connects = socket.phase == Socket::Phase::connecting;
  const Value lost_ns = connects ? socket.obstacle_ns : watch.lost_ns();
  const uint64_t endpoint = Endpoint::of(socket).key();
  if (socket.accepted || lost_ns < kLeastSetbackNs) return;
  if (by_endpoint_.size() >= kMostEndpoints && !by_endpoint_.contains(endpoint)) return;
  std::deque<Setback>& setbacks = by_endpoint_[endpoint];
  setbacks.push_back({now_ns, {process, socket}, lost_ns, connects && closed});
  if (setbacks.size() > kMostSetbacksEach) setbacks.pop_front();
}

void Setbacks::report(int64_t now_ns, std::vector<Trouble>& troubles) {
  for (auto& [endpoint, setbacks] : by_endpoint_) {
    while (!setbacks.empty() && now_ns - setbacks.front().time_ns > kLossMemoryNs) setbacks.pop_front();
    if (setbacks.size() < kSetbacksToTell) continue;
    const bool all_gave_up = std::ranges::all_of(setbacks, &Setback::gave_up);
    Symptom symptom{.kind = all_gave_up ? SocketTrouble::failed_connects : SocketTrouble::short_losses,
                    .age_ns = now_ns - setbacks.front().time_ns + setbacks.front().lost_ns,
                    .connections = std::ssize(setbacks)};
    symptom.watched_ns = symptom.age_ns;
    for (const Setback& each : setbacks) symptom.lost_ns += each.lost_ns;
    FlatMap<bool> told;
    for (const Setback& each : setbacks) {
      if (now_ns - each.time_ns < kCurrentNs && told.insert(each.held.process).second)
        troubles.push_back({symptom, each.held});
    }
  }
  std::erase_if(by_endpoint_, [](const auto& each) { return each.second.empty(); });
}

}  // namespace kerntop
