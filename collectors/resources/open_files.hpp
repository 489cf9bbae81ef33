#pragma once

#include <array>

#include "collectors/machine/memory_parts.hpp"
#include "collectors/resources/programs.hpp"
#include "collectors/resources/worker.hpp"

namespace kerntop {

// What one walk over all descriptors found. What several processes share counts for one of them.
struct OpenFiles {
  struct OfProcess {
    std::array<uint32_t, DESCRIPTOR_KINDS> counts{};
    uint32_t peer_closed = 0;
    uint32_t local_ports = 0;  // sockets on a port that the kernel gave out
    uint32_t last_file = 0;    // its highest descriptor of a regular file
    Value pipe_bytes = 0;
    Value socket_bytes = 0;
    Value shared_bytes = 0;  // in files on tmpfs
  };
  // The files of one process on one device that are deleted, or else open for writing.
  struct Group {
    uint64_t process = 0;
    uint32_t device = 0;
    bool deleted = false;
    bool writes = false;
    Value bytes = 0;
    Value gained_bytes = 0;  // since the walk before
    descriptor_record largest{};
  };

  int64_t time_ns = 0;
  int64_t cost_ns = 0;
  FlatMap<uint32_t> places;  // in `processes`
  std::vector<std::pair<uint64_t, OfProcess>> processes;
  std::vector<Group> groups;
  std::vector<descriptor_record> most_cached;  // files, the largest first
  Value pipe_bytes = 0;
  Value socket_bytes = 0;

  [[nodiscard]] const OfProcess* of(uint64_t process) const {
    const uint32_t* place = places.find(process);
    return place != nullptr ? &processes[*place].second : nullptr;
  }
};

// Adds up the records of one walk. It does no I/O.
class OpenFilesTally {
 public:
  void add(const descriptor_record& record);
  OpenFiles finish(const OpenFiles* before);

 private:
  struct Buffer {
    uint32_t place;
    bool credited_to_writer;
  };

  void add_buffer(const descriptor_record& record, uint32_t place);
  void add_file(const descriptor_record& record, OpenFiles::OfProcess& process);
  void trim_cached();

  OpenFiles all_;
  FlatMap<Buffer> counted_;  // by inode
  FlatMap<uint32_t> groups_;
};

// A part of the kernel, which walks the descriptors on a thread of its own. It does so more rarely the more
// there are, so that its share of a CPU stays the same.
class DescriptorWalks {
 public:
  explicit DescriptorWalks(Kernel& kernel);

  // Begins a walk if one is due, which it is sooner if something is `suspected`. Then waits for it until
  // the deadline. Null until the first has ended.
  std::shared_ptr<const OpenFiles> refresh(bool suspected, int64_t deadline_ns);
  std::shared_ptr<const OpenFiles> latest() { return worker_.latest(); }
  std::string trouble() { return worker_.trouble(); }

 private:
  OpenFiles walk();

  ResourcePrograms& programs_;
  QueuedBytes& queued_;
  std::atomic<int> walks_{0};
  Worker<OpenFiles> worker_{"descriptors"};
};

// Where a process's descriptor leads, or empty.
std::string path_of_descriptor(int32_t pid, uint32_t number);

}  // namespace kerntop
