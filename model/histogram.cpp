#include "model/histogram.hpp"

#include <algorithm>
#include <bit>

#include "model/spec.hpp"

namespace kerntop {

uint32_t Histogram::bucket_of(int64_t value) {
  const auto bits = static_cast<uint64_t>(std::max<int64_t>(value, kPerOctave));
  const auto octave = static_cast<uint32_t>(std::bit_width(bits) - 1);
  const auto step = static_cast<uint32_t>(bits >> (octave - 3)) % kPerOctave;
  return std::min(octave * kPerOctave + step, kBuckets - 1);
}

int64_t Histogram::lower_bound(uint32_t bucket) {
  const uint32_t octave = bucket / kPerOctave;
  const uint64_t mantissa = kPerOctave + bucket % kPerOctave;
  return octave < 3 ? 0 : static_cast<int64_t>(mantissa << (octave - 3));
}

void Histogram::add(uint32_t bucket, int64_t count) {
  if (count <= 0) return;
  const auto place = std::lower_bound(bins_.begin(), bins_.end(), bucket,
                                      [](const Bin& bin, uint32_t wanted) { return bin.bucket < wanted; });
  if (place != bins_.end() && place->bucket == bucket) {
    place->count = saturating_sum(place->count, count);
  } else {
    bins_.insert(place, {bucket, count});
  }
}

void Histogram::merge(const Histogram& other) {
  if (bins_.empty()) {
    bins_ = other.bins_;
    return;
  }
  for (const Bin& bin : other.bins_) add(bin.bucket, bin.count);
}

int64_t Histogram::percentile(int percent) const {
  double total = 0;
  for (const Bin& bin : bins_) total += static_cast<double>(bin.count);
  double seen = 0;
  uint32_t bucket = 0;
  for (const Bin& bin : bins_) {
    bucket = bin.bucket;
    seen += static_cast<double>(bin.count);
    if (seen * 100 >= total * percent) break;
  }
  return lower_bound(bucket) / 2 + lower_bound(bucket + 1) / 2;
}

}  // namespace kerntop
