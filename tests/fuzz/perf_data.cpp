#include "base/failure.hpp"
#include "base/units.hpp"
#include "collectors/import/trace_files.hpp"
#include "collectors/import/trace_replay.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  int frames = 0;
  const auto on_frame = [&](const FramePtr& frame) {
    if (++frames == 1) fuzz::render(*frame);
    if (frames > 20) fail("enough frames");
  };
  try {
    Input input(fuzz::file_with(fuzz::bytes_of(data, size)));
    if (identify(input) != FileKind::perf_data) return 0;
    TraceReplay replay(
        {{}, kSecond, int64_t{1} << 30U, on_frame, [](std::optional<double> /*part*/, int64_t /*events*/) {
         }});
    read_perf_data(input, replay);
    replay.finish();
  } catch (const Failure& failure) {
    fuzz::require(*failure.what() != '\0');
  }
  return 0;
}
