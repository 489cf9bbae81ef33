#pragma once

#include <mutex>
#include <string_view>

#include "base/flat_map.hpp"
#include "model/label.hpp"

namespace kerntop {

// The paths of cgroups and files, by the keys under which BPF programs announced them.
// Safe to use from any thread.
class Names {
 public:
  // At this many, the older half of the files are forgotten.
  static constexpr size_t kMostNames = 100'000;

  // Takes a name_record and the components that follow it.
  void learn(std::string_view announcement, int64_t now_ns);
  // Forgets what was last announced before `time_ns`.
  void reclaim(int64_t time_ns);

  LabelPtr cgroup(uint64_t key);
  LabelPtr file(uint64_t key);
  // Whether it is the key of a file whose name never arrived.
  bool lacks(uint64_t key);

 private:
  struct Entry {
    LabelPtr label;
    int64_t heard_ns = 0;
    bool is_file = false;
  };

  void forget_older_files();

  std::mutex mutex_;
  FlatMap<Entry> entries_;
};

}  // namespace kerntop
