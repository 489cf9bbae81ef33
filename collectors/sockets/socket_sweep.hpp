#pragma once

#include "collectors/sockets/socket_owners.hpp"
#include "collectors/sockets/socket_probe.hpp"
#include "collectors/sockets/tcp_alarms.hpp"

namespace kerntop {

// Goes round all sockets for signs of trouble, as fast as a fixed share of one CPU allows. Safe to use from
// any thread.
class SocketSweep {
 public:
  // How far one reader has read.
  struct Bookmark {
    uint64_t lap = 0;
    size_t index = 0;
  };

  explicit SocketSweep(Kernel& kernel);

  // Spends the time that has accrued since anybody last called it. The first call makes a whole lap.
  void advance();
  // Counts time that a reader spent on what it was given, so that more suspects mean slower laps.
  void charge(int64_t cpu_ns);
  // The descriptors that had a sign when they were last passed. They may have been closed since.
  std::vector<socket_handle> suspects();
  // Those that were found since the bookmark, which it moves.
  std::vector<socket_handle> news(Bookmark& bookmark);
  // The sockets that may have first received one of these sequence numbers, from a whole walk of its own.
  // Nothing while there is no time left for that.
  std::optional<std::vector<socket_handle>> seek(std::span<const uint32_t> first_sequences);
  // Why a trouble may go unseen, or empty.
  std::string caveat();

 private:
  struct Lap {
    std::vector<socket_handle> found;
    size_t asking = 0;
    int64_t began_ns = 0;
    int64_t cpu_ns = 0;
    std::vector<std::pair<uint64_t, uint64_t>> crowds;  // processes with many sockets: the count, and the key
  };

  void accrue(int64_t now_ns);
  void hurry_on_alarm(int64_t now_ns);
  void keep(const socket_handle& handle);

  SocketProbe& probe_;
  SocketOwners owners_;
  std::mutex mutex_;
  TcpAlarms alarms_;
  int64_t alarms_read_ns_ = 0;
  bool is_alarmed_ = false;  // since the last lap began
  std::optional<SocketProbe::Walk> walk_;
  Lap current_;
  Lap previous_;
  uint64_t laps_ = 0;  // that have begun
  int64_t accrued_at_ns_ = 0;
  int64_t allowance_ns_;
  int64_t reserve_ns_;  // for seek(), and for hurrying
  int64_t lap_ns_ = 0;
};

}  // namespace kerntop
