#pragma once

#include <cstdint>
#include <vector>

namespace kerntop {

// A sparse histogram of durations with eight buckets to each power of two, so that the middle of a
// bucket is within 6.25% of anything in it.
class Histogram {
 public:
  static constexpr uint32_t kPerOctave = 8;
  static constexpr uint32_t kBuckets = 62 * kPerOctave;

  struct Bin {
    uint32_t bucket;
    int64_t count;
    bool operator==(const Bin&) const = default;
  };

  static uint32_t bucket_of(int64_t value);
  static int64_t lower_bound(uint32_t bucket);

  void add(uint32_t bucket, int64_t count);
  void merge(const Histogram& other);

  // The histogram must not be empty.
  [[nodiscard]] int64_t percentile(int percent) const;
  [[nodiscard]] const std::vector<Bin>& bins() const { return bins_; }
  [[nodiscard]] bool empty() const { return bins_.empty(); }
  bool operator==(const Histogram&) const = default;

 private:
  std::vector<Bin> bins_;  // in rising order
};

}  // namespace kerntop
