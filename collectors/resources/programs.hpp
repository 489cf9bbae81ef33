#pragma once

#include "base/flat_map.hpp"
#include "bpf/resources/resources.h"
#include "collectors/loading/bpf_object.hpp"

struct resources_bpf;

namespace kerntop {

class Kernel;

// Every process but the kernel's own, at one moment.
struct Census {
  int64_t time_ns = 0;
  int64_t log_clock_lead_ns = 0;  // over the monotonic clock
  std::vector<census_process> processes;
  std::vector<census_thread> running;
  FlatMap<uint32_t> places;  // in `processes`, by key

  [[nodiscard]] const census_process* find(uint64_t key) const {
    const uint32_t* place = places.find(key);
    return place != nullptr ? &processes[*place] : nullptr;
  }
};

// A part of the kernel. Several threads may use it at once.
class ResourcePrograms {
 public:
  explicit ResourcePrograms(Kernel& kernel);
  ResourcePrograms(const ResourcePrograms&) = delete;
  ResourcePrograms& operator=(const ResourcePrograms&) = delete;
  ~ResourcePrograms();

  Census take_census();
  // A process's descriptors come together.
  void each_descriptor(const std::function<void(const descriptor_record&)>& visit);

  // See BpfObject.
  [[nodiscard]] std::string gaps() const;

  // Running totals. One that is forgotten starts again from 0.
  std::vector<std::pair<exit_key, exit_tally>> exit_tallies();
  void forget(const exit_key& key);

  // It counts refused calls, if the kernel can tell of them.
  [[nodiscard]] const HookPtr& refusal_hook() const { return refusal_hook_; }
  std::vector<std::pair<refusal_key, uint64_t>> take_refusals();

 private:
  std::unique_ptr<Bpf<resources_bpf>> bpf_;
  std::optional<TaskIterator> census_;
  std::optional<TaskIterator> descriptors_;
  Link refusal_link_;
  HookPtr refusal_hook_;
};

inline std::string comm_of(const char* comm) { return {comm, strnlen(comm, COMM_BYTES)}; }

}  // namespace kerntop
