#include "recording/recording.hpp"

#include "base/failure.hpp"
#include "collectors/registry.hpp"
#include "findings/explanation.hpp"
#include "model/totals.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace kerntop {
namespace {

void use(const FramePtr& frame, Totals& totals) {
  if (!frame) return;
  totals.add(*frame);
  fuzz::render(*frame);
  for (const SnapshotPtr& tab : frame->tabs) {
    const auto process = tab->spec->dimension(kProcess);
    if (process) explanation(*frame, tab->labels[*process].back());
  }
}

void read_file_form(std::string_view bytes, Totals& totals) {
  Recording recording(fuzz::file_with(bytes), known_specs());
  for (size_t index = std::min<size_t>(recording.size(), 3); index-- > 0;)
    use(recording.frame(index), totals);
}

// Checksums and compression keep mutations away from the frames' own decoder, so it also gets them bare.
void read_bare_form(std::string_view bytes, Totals& totals) {
  FrameDecoder decoder(known_specs(), 1 + bytes.size() % kRecordingVersion);
  for (int repeat = 0; repeat < 2; ++repeat) use(decoder.decode(bytes), totals);
}

}  // namespace
}  // namespace kerntop

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  const std::string_view bytes = fuzz::bytes_of(data, size);
  Totals totals;
  try {
    (bytes.starts_with("KERN") ? read_file_form : read_bare_form)(bytes, totals);
  } catch (const Failure& failure) {
    fuzz::require(*failure.what() != '\0');
  }
  if (!totals.empty()) fuzz::render(*totals.frame());
  return 0;
}
