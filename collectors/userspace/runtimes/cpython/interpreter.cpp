#include "collectors/userspace/runtimes/cpython/interpreter.hpp"

#include "base/handles.hpp"
#include "collectors/userspace/runtimes/exports.hpp"

namespace kerntop::cpython {
namespace {

constexpr size_t kMostThreads = 20'000;
constexpr uint64_t kNextThread = 8;

struct Gil {
  uint64_t interval_us;
  uint64_t last_holder;
  int32_t locked;
  uint32_t padding;
};

uint64_t offset_of(Memory& memory, const Interpreter& interpreter, uint32_t Layout::*member) {
  const uint32_t place = interpreter.layout().*member;
  return interpreter.minor >= kSelfDescribing ? memory.get(interpreter.runtime + place) : place;
}

// New interpreters go to the front of the list, so the main one is the last.
uint64_t main_interpreter(Memory& memory, const Interpreter& interpreter) {
  constexpr uint64_t kMainAfterHead = 8;
  return memory.get(interpreter.runtime + offset_of(memory, interpreter, &Layout::interpreters) +
                    kMainAfterHead);
}

// Before 3.11 only the C library knows a thread's id. Where it keeps that shows in the main thread's
// structure.
void add_ids_from_pthreads(Memory& memory, int32_t main_id, std::vector<PythonThread>& threads) {
  // glibc on x86-64 and on arm64, and musl on those.
  for (const uint64_t offset : {720U, 208U, 48U, 32U}) {
    for (PythonThread& thread : threads)
      thread.id = memory.try_get<int32_t>(thread.pthread + offset).value_or(0);
    if (std::ranges::count(threads, main_id, &PythonThread::id) == 1) return;
  }
  fail("its C library is not one that kerntop knows");
}

}  // namespace

Interpreter Interpreter::find(Process& process) {
  constexpr uint64_t kFreeThreaded = 16;
  // uWSGI may have it linked in.
  std::optional<Exports> object = object_with(process, {"python", "uwsgi"}, "_PyRuntime");
  if (!object) fail("it is not a Python 3.8 or later, as it seems to be");
  Interpreter found{.runtime = object->find("_PyRuntime")};
  const uint64_t version = object->find("Py_Version");
  const std::string name = object->path().substr(object->path().rfind('/') + 1);
  found.minor = version != 0
                    ? static_cast<int64_t>(process.memory().get(version) >> 16U) - 0x300
                    : number_after(name.substr(std::min(name.find("3."), name.size())), "3.").value_or(0);
  if (found.layout().minor >= kSelfDescribing && process.memory().get(found.runtime + kFreeThreaded) != 0)
    fail("a free-threaded Python is not a version that kerntop knows");
  return found;
}

const Layout& Interpreter::layout() const {
  const auto* found = std::ranges::find(kLayouts, minor, &Layout::minor);
  if (found == kLayouts.end()) fail("Python 3.{} is not a version that kerntop knows", minor);
  return *found;
}

std::vector<PythonThread> threads_of(Memory& memory, const Interpreter& interpreter, int32_t main_id) {
  const Layout& layout = interpreter.layout();
  const uint64_t main = main_interpreter(memory, interpreter);
  std::vector<PythonThread> threads;
  if (main == 0) return threads;
  // A thread that ends meanwhile cuts the list short.
  unless_torn([&] {
    for (uint64_t state = memory.get(main + offset_of(memory, interpreter, &Layout::threads));
         state != 0 && threads.size() < kMostThreads; state = memory.get(state + kNextThread))
      threads.push_back({state, memory.get(state + layout.thread.pthread),
                         layout.thread.tid != 0 ? memory.get<int32_t>(state + layout.thread.tid) : 0});
    return true;
  });
  if (layout.thread.tid == 0 && !threads.empty()) add_ids_from_pthreads(memory, main_id, threads);
  std::erase_if(threads, [](const PythonThread& thread) { return thread.id <= 0; });
  return threads;
}

uint64_t find_gil(Memory& memory, const Interpreter& interpreter, const std::vector<PythonThread>& threads) {
  constexpr size_t kSearchedBytes = 12 << 10U;
  constexpr uint64_t kLongestIntervalUs = 10'000'000;
  // Each interpreter has had its own since 3.12.
  const bool is_shared = interpreter.minor < 12;
  const uint64_t start = is_shared ? interpreter.runtime : main_interpreter(memory, interpreter);
  const std::string bytes = memory.read(start, is_shared ? kSearchedBytes / 6 : kSearchedBytes);
  // Other members can have the shape too, but they come before it.
  for (size_t end = bytes.size() - bytes.size() % 8; end >= sizeof(Gil); end -= 8) {
    const auto gil = load<Gil>(&bytes[end - sizeof(Gil)]);
    if (gil.interval_us > 1 && gil.interval_us <= kLongestIntervalUs &&
        (gil.locked == 0 || gil.locked == 1) && gil.padding == 0 &&
        std::ranges::count(threads, gil.last_holder, &PythonThread::state) != 0)
      return start + end - sizeof(Gil);
  }
  return 0;
}

const PythonThread* gil_holder(Memory& memory, uint64_t gil, const std::vector<PythonThread>& threads) {
  const std::optional<Gil> state = gil != 0 ? memory.try_get<Gil>(gil) : std::nullopt;
  if (!state || state->locked != 1) return nullptr;
  const auto holder = std::ranges::find(threads, state->last_holder, &PythonThread::state);
  return holder != threads.end() ? &*holder : nullptr;
}

}  // namespace kerntop::cpython
