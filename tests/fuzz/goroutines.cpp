// Captures of Go programs, changed at will.
#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/process/capture.hpp"
#include "collectors/userspace/runtimes/go/messages.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  std::string answer;
  try {
    const ProcessCapture capture = ProcessCapture::decode(fuzz::bytes_of(data, size));
    answer = parsers::goroutines(capture.request, capture.replay());
  } catch (const Failure&) {
    return 0;
  }
  // Whatever the process holds, the answer is within the limits.
  if (!answer.empty()) decode_goroutines(answer);
  return 0;
}
