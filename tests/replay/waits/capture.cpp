// A capture's file is its members one after the other, compressed with gzip.
#include "tests/replay/waits/capture.hpp"

#include <zlib.h>

#include "base/failure.hpp"
#include "base/handles.hpp"

namespace kerntop::replay {
namespace {

// Reads or writes, so that the order of things stands once.
class CaptureFile {
 public:
  CaptureFile(const std::string& path, bool writes)
      : file_(gzopen(path.c_str(), writes ? "wb9" : "rb")), writes_(writes) {
    if (!file_) fail("cannot open {}", path);
  }

  template <typename... Parts>
  void operator()(Parts&... parts) {
    (pass(parts), ...);
  }

 private:
  void pass_bytes(void* bytes, size_t size) {
    const auto count = static_cast<unsigned>(size);
    if ((writes_ ? gzwrite(file_.get(), bytes, count) : gzread(file_.get(), bytes, count)) !=
        static_cast<int>(size))
      fail("a capture is cut short");
  }

  size_t pass_count(size_t count) {
    auto stored = static_cast<uint32_t>(count);
    pass_bytes(&stored, sizeof stored);
    return stored;
  }

  template <typename Plain>
  requires std::is_trivially_copyable_v<Plain>
  void pass(Plain& plain) { pass_bytes(&plain, sizeof plain); }

  void pass(WaitCapture::UserPlace& place) { (*this)(place.first, place.second); }
  void pass(WaitCapture::Tick& tick) {
    (*this)(tick.time_ns, tick.records, tick.refusals, tick.suspects, tick.lines, tick.openers, tick.words);
  }

  void pass(std::string& text) {
    text.resize(pass_count(text.size()));
    pass_bytes(text.data(), text.size());
  }

  template <typename Item>
  void pass(std::vector<Item>& items) {
    items.resize(pass_count(items.size()));
    for (Item& item : items) pass(item);
  }

  template <typename Key, typename Item>
  void pass(std::map<Key, Item>& items) {
    std::vector<Key> keys;
    keys.reserve(items.size());
    for (const auto& entry : items) keys.push_back(entry.first);
    pass(keys);
    for (const Key& key : keys) pass(items[key]);
  }

  Owned<gzFile_s, gzclose> file_;
  bool writes_;
};

void pass_capture(CaptureFile& file, WaitCapture& capture) {
  constexpr std::array kSizes{sizeof(thread_record), sizeof(refusal), sizeof(opener_record),
                              sizeof(lock_identity)};
  auto sizes = kSizes;
  file(sizes);
  if (sizes != kSizes) fail("the records of the BPF programs have changed: run tests/replay/capture");
  file(capture.scenes, capture.memory_span, capture.members, capture.symbols, capture.threads, capture.locks,
       capture.variables, capture.ticks);
}

}  // namespace

WaitCapture WaitCapture::load(const std::string& path) {
  CaptureFile file(path, false);
  WaitCapture capture;
  pass_capture(file, capture);
  return capture;
}

void WaitCapture::save(const std::string& path) {
  CaptureFile file(path, true);
  pass_capture(file, *this);
}

}  // namespace kerntop::replay
