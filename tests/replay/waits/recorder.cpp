// Captures what the search for waits reads of this machine:  record_waits FILE [SCENE VICTIM OWNER]...
// It takes in every thread, so it is for guests only.
#include <fmt/core.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <thread>

#include "collectors/stacks/kernel_names.hpp"
#include "collectors/userspace/helper/helper_main.hpp"
#include "collectors/waits/wait_programs.hpp"
#include "tests/replay/waits/player.hpp"

namespace kerntop::replay {
namespace {

// Fills the capture just before each answer is taken from it, so a replay sees what the recording saw.
class Recorder : public Player {
 public:
  Recorder(WaitCapture& capture, WaitSource& live, UserSpace& user)
      : Player(capture), into_(capture), live_(live), user_(user) {}

  void begin_tick() {
    WaitCapture::Tick& tick = into_.ticks.emplace_back();
    fresh_lines_.clear();
    for (const uint64_t key : live_.retrying_threads()) tick.refusals[key] = *live_.refusal_of(key);
    tick.suspects = live_.suspect_sockets();
    std::vector<Question> all;
    all.reserve(into_.threads.size());
    for (const WaitCapture::Thread& thread : into_.threads)
      all.push_back({thread.key, thread.tid, WISH_ALWAYS});
    for (const thread_record& record : live_.threads(all)) tick.records[record.key] = record;
    tick.time_ns = monotonic_ns();
  }

  std::string_view peek(uint64_t address, size_t size) override {
    constexpr uint64_t kLine = WaitCapture::kLineBytes;
    for (uint64_t index = 0; index * kLine < address % kLine + size; ++index) {
      const uint64_t line = address - address % kLine + index * kLine;
      if (!is_kernel_address(line) || !fresh_lines_.insert(line).second) continue;
      const std::string_view bytes = live_.peek(line, kLine);
      const std::string* known = latest(&WaitCapture::Tick::lines, line);
      if (known != nullptr ? *known != bytes : !bytes.empty()) into_.ticks.back().lines[line] = bytes;
    }
    return Player::peek(address, size);
  }

  lock_identity identify(uint64_t waiter, uint64_t lock, uint32_t type) override {
    return into_.locks[lock] = live_.identify(waiter, lock, type);
  }

  std::vector<opener_record> openers(std::span<const uint64_t> wanted) override {
    auto& table = into_.ticks.back().openers;
    for (const uint64_t key : wanted) table[key].clear();
    for (const opener_record& record : live_.openers(wanted)) table[record.wanted].push_back(record);
    return Player::openers(wanted);
  }

  std::vector<std::optional<UserSpace::Words>> words(std::span<const UserSpace::Place> places) override {
    const std::vector<std::optional<UserSpace::Words>> answers = user_.words(places, kPatienceNs);
    for (size_t index = 0; index < places.size(); ++index) {
      if (const auto& answer = answers[index])
        into_.ticks.back().words[{places[index].thread->pid, places[index].address}] = *answer;
    }
    return Player::words(places);
  }

  std::vector<std::string> variables(std::span<const UserSpace::Place> places) override {
    const std::vector<std::string> names = user_.variables(places, kPatienceNs);
    for (size_t index = 0; index < places.size(); ++index) {
      if (!names[index].empty())
        into_.variables[{places[index].thread->pid, places[index].address}] = names[index];
    }
    return Player::variables(places);
  }

 private:
  // An emulated machine is slow.
  static constexpr int64_t kPatienceNs = 20 * kSecond;

  WaitCapture& into_;
  WaitSource& live_;
  UserSpace& user_;
  std::set<uint64_t> fresh_lines_;
};

std::vector<WaitCapture::Thread> all_threads_but_own(TaskTable& table) {
  std::vector<WaitCapture::Thread> threads;
  const int last = std::stoi(read_file("/proc/sys/kernel/ns_last_pid").value_or("0"));
  for (int tid = 1; tid <= last; ++tid) {
    const std::optional<ThreadInfo> info = table.by_tid(tid, INT64_MAX);
    if (!info || info->task.thread->exited || info->task.thread->pid == getpid()) continue;
    const Task& task = info->task;
    WaitCapture::Thread thread{task.thread->key, task.process->key, tid, task.thread->pid};
    task.thread->name.copy(thread.name.data(), thread.name.size() - 1);
    task.process->name.copy(thread.process_name.data(), thread.process_name.size() - 1);
    threads.push_back(thread);
  }
  return threads;
}

std::set<uint64_t> addresses_in(const WaitCapture& capture) {
  std::set<uint64_t> addresses;
  for (const auto& entry : capture.locks) addresses.insert(entry.first);
  for (const WaitCapture::Tick& tick : capture.ticks) {
    for (const auto& entry : tick.records) {
      for (const uint64_t frame : entry.second.stack.frames) addresses.insert(frame - 1);
    }
    for (const auto& [address, line] : tick.lines) {
      for (size_t at = 0; at < line.size(); at += sizeof address) addresses.insert(load<uint64_t>(&line[at]));
    }
  }
  return addresses;
}

// The symbols that those addresses lie in, those that end them, and the marks of the kernel's sections.
std::string symbols_around(const std::set<uint64_t>& addresses) {
  static const std::set<std::string> kMarks{"_stext",
                                            "_etext",
                                            "_sdata",
                                            "_edata",
                                            "__sched_text_start",
                                            "__sched_text_end",
                                            "__lock_text_start",
                                            "__lock_text_end"};
  std::map<uint64_t, std::string> lines;
  std::string kept;
  std::ifstream kallsyms("/proc/kallsyms");
  for (std::string line; std::getline(kallsyms, line);) {
    const std::string name = line.substr(line.rfind(' ') + 1);
    if (!name.starts_with("__pfx_"))
      (kMarks.contains(name) ? kept : lines[std::stoull(line, nullptr, 16)]).append(line).push_back('\n');
  }
  std::set<uint64_t> wanted;
  for (const uint64_t address : addresses) {
    const auto next = lines.upper_bound(address);
    if (!is_kernel_address(address) || next == lines.begin()) continue;
    wanted.insert(std::prev(next)->first);
    if (next != lines.end()) wanted.insert(next->first);
  }
  for (const uint64_t address : wanted) kept += lines[address];
  return kept;
}

void record(const std::vector<std::string>& arguments) {
  // A channel must stand still for a second before it counts as stopped.
  constexpr size_t kTicks = 3;
  constexpr std::chrono::milliseconds kInterval(1200);
  WaitCapture capture;
  for (size_t index = 1; index + 2 < arguments.size(); index += 3)
    capture.scenes[arguments[index]] = {std::stoi(arguments[index + 1]), std::stoi(arguments[index + 2])};
  Kernel kernel({}, kSecond);
  WaitPrograms live(kernel);
  kernel.bpf_tasks().sync();
  capture.threads = all_threads_but_own(kernel.bpf_tasks().table());
  capture.memory_span = live.memory_span();
  FlatMap<Member> members = live.members();
  members.for_each([&](uint64_t hash, const Member& member) { capture.members[hash] = member; });

  Recorder recorder(capture, live, kernel.part<UserSpace>());
  WaitFinder finder(recorder, recorder.tasks(), kernel.part<KernelNames>());
  for (size_t tick = 0; tick < kTicks; ++tick) {
    std::this_thread::sleep_for(kInterval);
    recorder.begin_tick();
    recorder.play(tick, finder);
  }
  capture.symbols = symbols_around(addresses_in(capture));
  capture.save(arguments.at(0));
}

}  // namespace
}  // namespace kerntop::replay

int main(int argc, char** argv) {
  if (const auto status = kerntop::run_helper_if_asked(argc, argv)) return *status;
  try {
    kerntop::replay::record({argv + 1, argv + argc});
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "record_waits: {}\n", error.what());
    return 1;
  }
}
