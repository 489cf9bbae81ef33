#pragma once

#include "collectors/probes/disk_batch.hpp"

namespace kerntop {

// Finds whose pages are being written when they were dirtied before the hooks were attached. They are of the
// process that has the file open for writing or, at a guess, of one that goes on writing at such a pace.
class EarlierWrites {
 public:
  // Gives the batch's writes that have only a cgroup to their processes, as far as it can.
  void assign(DiskBatch& batch);

  // The bytes of such writes, completed or in flight, to files that are not among the batch's open ones.
  static Value unlisted_bytes(const DiskBatch& batch);

 private:
  void remember_dirtiers(const DiskBatch& batch);
  const DiskWriter* likely_writer(const DiskUse& use);

  FlatMap<DiskWriter> dirtiers_;  // by process and device, with all that they have dirtied meanwhile
  FlatMap<Value> unowned_bytes_;  // by cgroup and device, likewise
  int64_t needed_ns_ = 0;         // when there last were such writes
};

}  // namespace kerntop
