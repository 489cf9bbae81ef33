#include "collectors/userspace/name_errand.hpp"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <list>

#include "base/failure.hpp"
#include "base/text.hpp"
#include "base/thread.hpp"
#include "base/units.hpp"
#include "collectors/userspace/channel.hpp"
#include "collectors/userspace/confinement.hpp"
#include "collectors/userspace/target_memory.hpp"
#include "collectors/userspace/thread_sampler.hpp"
#include "collectors/userspace/unwinder.hpp"

namespace kerntop {
namespace {

bool has_run_since(const UserStack& stack) {
  // Where the kernel keeps no such count, the copy has to be taken on trust.
  const std::vector<std::string> counts =
      split(read_file(proc_path(stack.tid, "schedstat")).value_or(""), " \n");
  return counts.size() == 3 && counts[2] != std::to_string(stack.runs);
}

// Waits a little for a sample of each thread. Those that give none are left without a stack.
void sample_stacks(const std::vector<UserStack*>& stacks) {
  constexpr size_t kMostSampled = 16;
  constexpr int64_t kPeriodNs = 250'000;
  struct Watch {
    UserStack* stack;
    Registers before;
    std::list<ThreadSampler> samplers;
  };
  std::list<Watch> watches;
  for (UserStack* stack : stacks) {
    const Registers before = std::exchange(stack->registers, {});
    if (watches.size() == kMostSampled) continue;
    Watch& watch = watches.emplace_back(Watch{stack, before});
    try {
      watch.samplers.emplace_back(stack->tid, ThreadSampler::kAtSwitches);
      if (!stack->asleep) watch.samplers.emplace_back(stack->tid, kPeriodNs);
    } catch (const Failure&) {
      // It has exited, or the kernel refuses.
      watches.pop_back();
    }
  }
  const auto is_served = [](Watch& watch) {
    UserStack& stack = *watch.stack;
    for (ThreadSampler& sampler : watch.samplers) {
      sampler.drain([&](const ThreadSampler::Sample& sample) {
        if (stack.asleep &&
            (sample.registers.pc != watch.before.pc || sample.registers.sp != watch.before.sp))
          return;
        stack.registers = sample.registers;
        stack.bytes = sample.stack;
      });
    }
    return stack.registers.pc != 0;
  };
  for (const int64_t end = monotonic_ns() + 100 * kMillisecond; !watches.empty() && monotonic_ns() < end;) {
    wait_readable({}, 2 * kMillisecond);
    watches.remove_if(is_served);
  }
}

void copy_stacks(NameRequest& request, const TargetMemory& memory, const Mappings& mappings) {
  // After so much, the rest get only their innermost frames.
  constexpr size_t kAmpleBytes = 8 << 20U;
  size_t copied = 0;
  std::vector<UserStack*> moving;
  for (UserStack& stack : request.stacks) {
    if (stack.tid == 0) continue;
    const uint64_t sp = stack.registers.sp;
    const uint64_t most = copied < kAmpleBytes ? 256 << 10U : 16 << 10U;
    if (const Mapping* mapping = mappings.find(sp))
      stack.bytes = memory.read(sp, std::min(most, mapping->end - sp));
    copied += stack.bytes.size();
    if (stack.registers.pc == 0 || has_run_since(stack)) moving.push_back(&stack);
  }
  sample_stacks(moving);
}

// Closes all but these and the standard three, which lead nowhere.
void keep_only(int one, int other) {
  const auto [low, high] = std::minmax({static_cast<unsigned>(one), static_cast<unsigned>(other)});
  close_range(STDERR_FILENO + 1, low - 1, 0);
  close_range(low + 1, high - 1, 0);
  close_range(high + 1, ~0U, 0);
}

[[noreturn]] void parse(const NameRequest& request, const Mappings& mappings, int opener, int socket,
                        pid_t parent) {
  NameAnswer answer;
  try {
    keep_only(opener, socket);
    // Its parent may hang beyond the reach of SIGKILL, and timers are not inherited.
    limit_time();
    give_up_everything(parent);
    answer = unwind_and_name(request, mappings, [&](const FileWish& wish) {
      write_all(opener, wish.encode());
      return receive_parcel(opener).value_or(Parcel()).file;
    });
  } catch (const std::bad_alloc&) {
    answer.trouble = "its files take too much memory to read";
  } catch (const std::exception& error) {
    answer.trouble = error.what();
  }
  send_record(socket, encode_name_answer(answer));
  _exit(0);
}

void name_code(NameRequest request, int socket) {
  // Any other thread is likelier than the leader to exit halfway.
  if (const auto leader = stat_fields(request.pid); !leader.empty() && leader[0] != "Z")
    request.tid = request.pid;
  const TargetMemory memory(request.tid);
  if (memory.error() == ENOENT || memory.error() == ESRCH) return;
  if (memory.error() != 0) fail("{}", unreadable_memory_text(memory.error()));
  const Mappings mappings(read_file(proc_path(request.tid, "maps")).value_or(""));
  if (mappings.empty()) return;
  copy_stacks(request, memory, mappings);

  auto [ours, theirs] = make_socket_pair(SOCK_SEQPACKET);
  const pid_t self = getpid();
  const pid_t parser = fork();
  if (parser < 0) fail("cannot start a parser: {}", task_error_text(errno));
  if (parser == 0) parse(request, mappings, theirs.get(), socket, self);
  theirs = Fd();
  TargetFiles files(request.tid, mappings);
  while (const std::optional<Parcel> wish = receive_parcel(ours.get()))
    send_parcel(ours.get(), "=", files.open(FileWish::decode(wish->bytes)).get());
  int status = 0;
  waitpid(parser, &status, 0);
  if (status != 0) fail("its files are damaged, or take too long to read");
}

int64_t used_cpu_ns(int who) {
  rusage usage{};
  getrusage(who, &usage);
  return (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kSecond +
         (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * 1000;
}

}  // namespace

void run_name_errand(std::string_view request_bytes, int socket) {
  NameAnswer last;
  try {
    name_code(decode_name_request(request_bytes), socket);
  } catch (const Failure& failure) {
    last.trouble = failure.what();
  }
  last.cpu_ns = std::max<int64_t>(used_cpu_ns(RUSAGE_SELF) + used_cpu_ns(RUSAGE_CHILDREN), 1);
  send_record(socket, encode_name_answer(last));
}

}  // namespace kerntop
