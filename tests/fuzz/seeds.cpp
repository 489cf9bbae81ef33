// Writes starting inputs that no fixture provides: seeds RECORDING FOLDER
#include <fstream>

#include "collectors/registry.hpp"
#include "recording/recording.hpp"
#include "tests/unit/synthetic_events.hpp"

int main(int argc, char** argv) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  if (argc != 3) return 2;
  const std::string folder = argv[2];
  Recording recording(argv[1], known_specs());
  const FramePtr frame = recording.frame(recording.size() / 2);
  for (const SnapshotPtr& tab : frame->tabs) {
    Frame alone = *frame;
    alone.tabs = {tab};
    std::ofstream(folder + "/recording/" + tab->spec->id) << FrameEncoder().encode(alone);
    std::ofstream(folder + "/recording/file-" + tab->spec->id)
        << file_header() << encode_record(FramePacker().pack(alone));
  }
  std::ofstream(folder + "/recording/all") << FrameEncoder().encode(*frame);
  using synthetic::event;
  std::ofstream events(folder + "/sub_buffer/events");
  for (const std::string& each :
       {event(synthetic::kEnterRead, 1, {10}), event(synthetic::kExitRead, 1, {static_cast<uint64_t>(-512)}),
        event(synthetic::kSignal, 1, {9, 0}), event(synthetic::kEnterLoad, 1, {}),
        synthetic::module_load(1, "dummy"), event(synthetic::kAllocate, 1, {100, 2, 8}),
        event(synthetic::kCacheAdd, 1, {100}), event(synthetic::kMigrationStart, 2, {}),
        event(synthetic::kRemap, 2, {0x9001}), event(synthetic::kFree, 2, {101, 0}),
        event(synthetic::kMigrationEnd, 2, {}), event(synthetic::kCollapseStart, 1, {9}),
        event(synthetic::kCollapseEnd, 1, {1}), event(synthetic::kExitLoad, 1, {})}) {
    events << static_cast<char>(each.size() / 4 - 1) << each;
  }
  return 0;
}
