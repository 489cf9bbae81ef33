#pragma once

#include "collectors/probes/disk_batch.hpp"

namespace kerntop {

// Remembers who has given each device work, to find whom a kernel thread's requests are for. They may follow
// the work by half a minute, as when a loop device's file is written back.
class DiskClients {
 public:
  struct Client {
    Task task;
    bool certain = true;
    double share = 0;
  };
  // What a kernel thread has sent.
  struct Work {
    uint32_t device = 0;
    bool reads = false;
    Value bytes = 0;
  };

  // Call this first in each interval.
  void begin(const DiskBatches& batches);
  void note(const Task& task, bool certain, const Work& work, Value requests);

  // The shares add up to 1. Empty unless somebody has asked for enough to account for that work.
  std::vector<Client> behind(const Work& work);
  // The same for work that must have been asked for, perhaps before kerntop started.
  std::vector<Client> likely_behind(const Work& work);
  // The device of all the files that the process is known to have open for writing, or 0.
  [[nodiscard]] uint32_t device_written_by(const Label& process) const;

 private:
  struct Entry {
    Task task;
    bool certain = true;
    double bytes = 0;
    double requests = 0;
  };
  // By device and direction, and then by process.
  using Table = FlatMap<FlatMap<Entry>>;

  static void add(Table& table, const Work& work, const Entry& entry);
  static std::vector<Client> accounting_for(Table& table, uint32_t device, const Work& work);
  void fade(int64_t elapsed_ns);

  Table present_;
  Table recent_;  // includes the present, and pages that were dirtied; fades
  std::shared_ptr<const std::vector<OpenFile>> open_files_;
};

// Tells apart the processes, and the cgroups of requests that have no process.
uint64_t sender_key(const Task& task);

}  // namespace kerntop
