// Captures of PostgreSQL, Java and Python, changed at will; and the same bytes as a reader's answer.
#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/process/capture.hpp"
#include "collectors/userspace/runtimes/runtime.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  const std::string_view bytes = fuzz::bytes_of(data, size);
  const std::string answer = unless_torn([&] {
    const ProcessCapture capture = ProcessCapture::decode(bytes);
    return parsers::read_runtime(capture.request, capture.replay());
  });
  // Whatever the process holds, the answer is within the limits.
  if (!answer.empty()) Reading::decode(answer);
  for (const ProgramWait& wait : unless_torn([&] { return Reading::decode(bytes); }).waits)
    fuzz::require(wait.kind->cause == Cause::lock);
  return 0;
}
