#include "collectors/userspace/runtimes/go/messages.hpp"

#include "base/bytes.hpp"

namespace kerntop {

const char* go_wait_words(GoWait wait) {
  constexpr std::array<const char*, static_cast<size_t>(GoWait::other) + 1> kWords{
      "running code", "a system call",   "Mutex.Lock",   "RWMutex.Lock", "RWMutex.RLock", "WaitGroup.Wait",
      "Cond.Wait",    "channel receive", "channel send", "select",       "I/O",           "sleep",
      "another wait"};
  return kWords.at(static_cast<size_t>(wait));
}

std::string encode_go_request(const GoRequest& request) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(static_cast<uint32_t>(request.pid));
  writer.number(static_cast<uint64_t>(request.now_ns));
  return bytes;
}

GoRequest decode_go_request(std::string_view bytes) {
  ByteReader reader(bytes);
  return {static_cast<int32_t>(reader.number()), static_cast<int64_t>(reader.at_most(INT64_MAX / 2))};
}

std::string encode_goroutines(const Goroutines& goroutines) {
  std::string bytes;
  ByteWriter writer(bytes);
  write_names(writer, {goroutines.version, goroutines.trouble});
  writer.number(goroutines.groups.size());
  for (const GoroutineGroup& group : goroutines.groups) {
    writer.number(static_cast<uint8_t>(group.wait));
    writer.number(group.lock);
    write_names(writer, group.frames);
    for (const uint64_t number :
         {static_cast<uint64_t>(group.count), group.id, static_cast<uint64_t>(group.age_ns), group.mark})
      writer.number(number);
  }
  return bytes;
}

Goroutines decode_goroutines(std::string_view bytes) {
  ByteReader reader(bytes);
  std::vector<std::string> texts = read_names(reader, 2);
  texts.resize(2);
  Goroutines goroutines{texts[0], texts[1]};
  goroutines.groups.resize(reader.at_most(Goroutines::kMostGroups));
  for (GoroutineGroup& group : goroutines.groups) {
    group = {static_cast<GoWait>(reader.at_most(static_cast<uint8_t>(GoWait::other))),
             reader.number(),
             read_names(reader, kMostUserFrames),
             static_cast<int64_t>(reader.at_most(INT32_MAX)),
             reader.number(),
             static_cast<int64_t>(reader.at_most(INT64_MAX / 2)),
             reader.number()};
  }
  return goroutines;
}

}  // namespace kerntop
