// Pages come only from the kernel, so their framing is sound. The events in them may be anything, as in a
// file.
#include "collectors/tracefs/sub_buffer.hpp"

#include "tests/fuzz/fuzz.hpp"
#include "tests/unit/synthetic_events.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  // Each event follows a byte that gives its length in words.
  std::vector<std::string> events;
  for (std::string_view rest = fuzz::bytes_of(data, size); !rest.empty();) {
    const size_t length = size_t{4} * (1 + static_cast<unsigned char>(rest[0]) % 28U);
    events.emplace_back(rest.substr(1, length)).resize(length);
    rest.remove_prefix(std::min(rest.size(), 1 + length));
  }
  const std::string page = synthetic::page(1000, events);
  synthetic::Pipeline pipeline;
  SubBuffer walk;
  for (walk.load(page); walk.next();) pipeline.decoder.decode(walk.time_ns(), walk.event());
  fuzz::require(walk.events_loaded() == static_cast<int64_t>(events.size()));
  for (const SnapshotPtr& tab : {pipeline.take_io(), pipeline.take_memory()}) {
    for (const Value value : tab->values) fuzz::require(value >= 0 || value == kUnknown);
  }
  return 0;
}
