#include "collectors/tracefs/sub_buffer.hpp"

#include "tests/fuzz/fuzz.hpp"
#include "tests/unit/synthetic_events.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  synthetic::Pipeline pipeline;
  for (SubBuffer events(fuzz::bytes_of(data, size)); events.next();)
    pipeline.decoder.decode(events.time_ns() & INT32_MAX, events.event());
  for (const SnapshotPtr& tab : {pipeline.take_io(), pipeline.take_memory()}) {
    for (const Value value : tab->values) fuzz::require(value >= 0 || value == kUnknown);
  }
  return 0;
}
