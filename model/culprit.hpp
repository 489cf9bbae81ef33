#pragma once

#include "model/label.hpp"

namespace kerntop {

enum class CulpritType : uint8_t { unknown, process, limit, device, endpoint };

const char* culprit_type_name(CulpritType type);

// What a wait is put down to. Facts store only its name, so that every release reads every recording alike;
// logic goes by this value.
struct Culprit {
  enum class Kind : uint8_t {
    unknown,
    process,
    many_processes,  // those that found no room for a row of their own
    cpu_max,
    memory_max,
    memory_high,
    io_max,
    io_cost,
    io_latency,
    memory_shortage,  // of the whole machine
    dirty_limit,
    frozen_file_system,
    interrupts,
    hypervisor,
    disk,
    held_device,    // one whose I/O device-mapper holds back
    raid_sync,      // a resync, a recovery, a check or a reshape
    volume_upkeep,  // other requests that a stacked device makes up, such as those of pvmove
    network,
  };

  Kind kind = Kind::unknown;
  std::string subject;  // which disk, or which address and port

  // Of a label at a level of owners or culprits.
  static Culprit of(const Label& label);

  [[nodiscard]] bool is_known() const { return kind != Kind::unknown; }
  [[nodiscard]] CulpritType type() const;
  // Whether it is a setting of a cgroup.
  [[nodiscard]] bool is_cgroup_limit() const;
  // The name of its row, such as "[disk vda]". A process has its own.
  [[nodiscard]] std::string row_name() const;
  // How it reads in a sentence, such as "disk vda" or "the limit on dirty pages".
  [[nodiscard]] std::string words() const;

  bool operator==(const Culprit&) const = default;
};

}  // namespace kerntop
