#include "model/culprit.hpp"

#include <algorithm>
#include <array>

namespace kerntop {
namespace {

struct CulpritRow {
  Culprit::Kind kind;
  CulpritType type;
  std::string_view name;  // in a row, between the bracket and the subject
  std::string_view words;
  bool of_cgroup = false;
};

using enum Culprit::Kind;
constexpr std::array kCulprits{
    CulpritRow{unknown, CulpritType::unknown, "unknown", "something unknown"},
    CulpritRow{process, CulpritType::process, "process", "a process"},
    CulpritRow{many_processes, CulpritType::process, "other", "other processes"},
    CulpritRow{cpu_max, CulpritType::limit, "cpu.max", "cpu.max", true},
    CulpritRow{memory_max, CulpritType::limit, "memory.max", "memory.max", true},
    CulpritRow{memory_high, CulpritType::limit, "memory.high", "memory.high", true},
    CulpritRow{io_max, CulpritType::limit, "io.max", "io.max", true},
    CulpritRow{io_cost, CulpritType::limit, "io.cost", "io.cost", true},
    CulpritRow{io_latency, CulpritType::limit, "io.latency", "io.latency", true},
    CulpritRow{memory_shortage, CulpritType::limit, "memory", "the machine's shortage of memory"},
    CulpritRow{dirty_limit, CulpritType::limit, "dirty limit", "the limit on dirty pages"},
    CulpritRow{frozen_file_system, CulpritType::device, "fsfreeze", "a frozen file system"},
    CulpritRow{interrupts, CulpritType::device, "interrupts", "interrupts"},
    CulpritRow{hypervisor, CulpritType::device, "hypervisor", "the hypervisor"},
    CulpritRow{disk, CulpritType::device, "disk", "disk"},
    CulpritRow{raid_sync, CulpritType::device, "raid", "the RAID"},
    CulpritRow{volume_upkeep, CulpritType::device, "upkeep", "a volume manager's own copying on"},
    CulpritRow{held_device, CulpritType::device, "device-mapper", "device-mapper device"},
    CulpritRow{network, CulpritType::endpoint, "network", "network"},
};

const CulpritRow& row_of(Culprit::Kind kind) {
  return *std::ranges::find(kCulprits, kind, &CulpritRow::kind);
}

std::string with_subject(std::string_view lead, const std::string& subject) {
  return std::string(lead) + (subject.empty() ? "" : " " + subject);
}

}  // namespace

const char* culprit_type_name(CulpritType type) {
  constexpr std::array kNames{"unknown", "process", "limit", "device", "endpoint"};
  return kNames.at(static_cast<size_t>(type));
}

Culprit Culprit::of(const Label& label) {
  if (label.key == other_label()->key) return {Kind::many_processes};
  if (!is_named(label)) return {};
  // A process may call itself anything, but has a pid, or is known to be outside the namespace.
  std::string_view name = label.name;
  if (label.pid != 0 || label.flag("outside") || !name.starts_with('[') || !name.ends_with(']'))
    return {Kind::process};
  name = name.substr(1, name.size() - 2);
  for (const CulpritRow& row : kCulprits) {
    if (name == row.name) return {row.kind};
    if (name.starts_with(row.name) && name[row.name.size()] == ' ')
      return {row.kind, std::string(name.substr(row.name.size() + 1))};
  }
  return {};
}

CulpritType Culprit::type() const { return row_of(kind).type; }

bool Culprit::is_cgroup_limit() const { return row_of(kind).of_cgroup; }

std::string Culprit::row_name() const { return "[" + with_subject(row_of(kind).name, subject) + "]"; }

std::string Culprit::words() const { return with_subject(row_of(kind).words, subject); }

}  // namespace kerntop
