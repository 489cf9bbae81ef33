#include "collectors/userspace/runtimes/reading.hpp"

#include <algorithm>

#include "base/bytes.hpp"
#include "base/flat_map.hpp"

namespace kerntop {
namespace {

constexpr uint64_t kMostThreads = 65536;
constexpr uint64_t kMostFrames = 128;
constexpr size_t kLongestText = 512;

void put_id(ByteWriter& out, int32_t id) { out.number(static_cast<uint32_t>(std::max(id, 0))); }
int32_t take_id(ByteReader& in) { return static_cast<int32_t>(in.at_most(INT32_MAX)); }
std::string take_text(ByteReader& in) { return std::string(in.text().substr(0, kLongestText)); }

template <typename Item, typename Put>
void put_list(ByteWriter& out, const std::vector<Item>& items, Put put) {
  out.number(items.size());
  for (const Item& item : items) put(item);
}

template <typename Take>
auto take_list(ByteReader& in, uint64_t most, Take take) {
  std::vector<decltype(take())> items(in.at_most(std::min<uint64_t>(most, in.left())));
  std::ranges::generate(items, take);
  return items;
}

ProgramWait take_wait(ByteReader& in) {
  ProgramWait wait{take_id(in),   WaitKind::with_type(in.text()),
                   in.number(),   take_text(in),
                   take_text(in), take_id(in),
                   take_text(in), in.number() != 0};
  if (wait.kind == nullptr || wait.kind->cause != Cause::lock) fail("that is no kind of lock");
  return wait;
}

}  // namespace

std::string RuntimeRequest::encode() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.number(runtime);
  put_id(out, main_id);
  put_list(out, threads, [&](const AskedThread& thread) {
    put_id(out, thread.pid);
    put_id(out, thread.id);
    out.number(thread.futex);
  });
  put_list(out, framed, [&](int32_t id) { put_id(out, id); });
  out.text(memo);
  return bytes;
}

RuntimeRequest RuntimeRequest::decode(std::string_view bytes) {
  ByteReader in(bytes);
  RuntimeRequest request{static_cast<uint32_t>(take_id(in)), take_id(in),
                         take_list(in, kMostThreads,
                                   [&] {
                                     return AskedThread{take_id(in), take_id(in), in.number()};
                                   }),
                         take_list(in, kMostThreads, [&] { return take_id(in); }), std::string(in.text())};
  if (request.threads.empty()) fail("no thread was asked about");
  return request;
}

const ProgramThread* Reading::thread(int32_t id) const {
  const auto found = std::ranges::lower_bound(threads, id, {}, &ProgramThread::id);
  return found != threads.end() && found->id == id ? &*found : nullptr;
}

std::string Reading::encode() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.text(memo);
  put_list(out, waits, [&](const ProgramWait& wait) {
    put_id(out, wait.thread);
    out.text(wait.kind->type);
    out.number(wait.object);
    out.text(wait.lock);
    out.text(wait.phrase);
    put_id(out, wait.holder);
    out.text(wait.condition);
    out.number(wait.holder_awaits_client ? 1 : 0);
  });
  put_list(out, threads, [&](const ProgramThread& each) {
    put_id(out, each.id);
    out.text(each.name);
    put_list(out, each.frames, [&](const std::string& frame) { out.text(frame); });
  });
  out.number(global_lock);
  put_id(out, global_holder);
  for (const int64_t time_ns : {paused_ns, collecting_ns})
    out.number(static_cast<uint64_t>(std::max<int64_t>(time_ns, 0)));
  return bytes;
}

Reading Reading::decode(std::string_view bytes) {
  ByteReader in(bytes);
  const auto take_thread = [&] {
    return ProgramThread{take_id(in), take_text(in),
                         take_list(in, kMostFrames, [&] { return take_text(in); })};
  };
  const auto take_time = [&] { return static_cast<int64_t>(in.at_most(INT64_MAX)); };
  Reading reading{std::string(in.text()),
                  take_list(in, kMostThreads, [&] { return take_wait(in); }),
                  take_list(in, kMostThreads, take_thread),
                  in.number(),
                  take_id(in),
                  take_time(),
                  take_time()};
  std::ranges::stable_sort(reading.threads, {}, &ProgramThread::id);
  return reading;
}

std::vector<ProgramWait> agreed(std::vector<ProgramWait> first, const std::vector<ProgramWait>& second) {
  FlatMap<const ProgramWait*> again;
  for (const ProgramWait& wait : second) again[static_cast<uint64_t>(wait.thread)] = &wait;
  std::erase_if(first, [&](const ProgramWait& wait) {
    const ProgramWait* other = again[static_cast<uint64_t>(wait.thread)];
    return other == nullptr || other->object != wait.object;
  });
  for (ProgramWait& wait : first) {
    if (*again[static_cast<uint64_t>(wait.thread)] != wait)
      wait = {wait.thread, wait.kind, wait.object, wait.lock, wait.phrase};
  }
  return first;
}

}  // namespace kerntop
