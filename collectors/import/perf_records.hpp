#pragma once

#include <string>
#include <vector>

#include "base/flat_map.hpp"
#include "base/input.hpp"
#include "collectors/import/perf_symbols.hpp"

namespace kerntop {

class TraceReplay;

// Interprets the records of a perf.data file. perf writes one CPU's buffer after another, so they are
// held for two such rounds and handed to the replay in time order.
class PerfRecords {
 public:
  static constexpr size_t kMostEventTypes = 4096;
  static constexpr size_t kMostIds = 4 << 20U;
  // Without round markers, the older half goes when this much is held.
  static constexpr size_t kMostHeldBytes = 128 << 20U;

  explicit PerfRecords(TraceReplay& replay);
  PerfRecords(const PerfRecords&) = delete;
  PerfRecords& operator=(const PerfRecords&) = delete;
  ~PerfRecords() = default;

  // `attribute` is a perf_event_attr, and `ids` the 64-bit ids of its samples.
  void add_event_type(std::string_view attribute, std::string_view ids);
  // Takes one whole record, with its header.
  void add(std::string_view record);
  void flush_all() { flush(UINT64_MAX); }
  // Whether a compressed record ended in the middle of another.
  [[nodiscard]] bool has_partial_record() const { return !unpacked_.empty(); }

 private:
  struct EventType {
    uint64_t sample_type;
    uint64_t read_format;
    bool has_trailer;
    std::string name;  // for one that is not a trace event
  };

  struct Held {
    uint64_t time_ns;
    uint32_t type;
    int32_t pid;
    int32_t tid;
    int32_t parent_tid;
    uint32_t offset;  // of its raw event or name, in held_bytes_
    uint32_t size;
    uint32_t frames = 0;  // of its kernel stack, which ends those bytes
  };

  void add_plain(uint32_t type, std::string_view body);
  void add_loss(uint32_t type, std::string_view body);
  void add_compressed(std::string_view packed);
  void add_mapping(uint32_t type, std::string_view body);
  void replay_sample(const Held& held, std::string_view bytes);
  void add_sample(std::string_view body);
  const EventType& type_by_id(uint64_t id);
  const EventType& type_of_sample(std::string_view body);
  uint64_t trailer_time(std::string_view body);
  void hold(Held held, std::string_view bytes);
  void flush(uint64_t until_ns);

  TraceReplay& replay_;
  PerfSymbols symbols_;
  std::vector<EventType> types_;
  FlatMap<uint32_t> types_by_id_;
  std::optional<Inflater> inflater_;
  std::string unpacked_;
  std::vector<Held> held_;
  std::string held_bytes_;
  uint64_t lost_records_ = 0;
  uint64_t lost_samples_ = 0;
  uint64_t latest_ns_ = 0;
  uint64_t latest_of_last_round_ns_ = 0;
};

}  // namespace kerntop
