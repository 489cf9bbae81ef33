#include "collectors/kernel/kernel.hpp"
#include "collectors/kernel/notes.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/tabs/threads/calls.hpp"
#include "collectors/tabs/threads/profiler.hpp"
#include "collectors/tabs/threads/tab.hpp"
#include "collectors/tabs/threads/targets.hpp"
#include "collectors/tasks/bpf_tasks.hpp"
#include "collectors/userspace/runtimes/go/go_jobs.hpp"
#include "collectors/userspace/user_stacks.hpp"

namespace kerntop {
namespace {

uint64_t key_of_process(BpfTasks& tasks, int32_t pid) {
  tasks.sync();
  for (const int32_t tid : tasks.table().global_tids({pid})) {
    if (const auto info = tasks.table().by_tid(tid, monotonic_ns())) return info->task.process->key;
  }
  fail("there is no process {}", pid);
}

LabelPtr stack_label(std::vector<std::string> frames) {
  if (frames.empty()) return nullptr;
  uint64_t key = 0;
  for (const std::string& name : frames) key = mix(key, hash_text(name));
  std::string innermost = frames[0];
  return keyed_label(key, std::move(innermost), {{"frames", std::move(frames)}});
}

class ThreadsCollector : public Collector {
 public:
  explicit ThreadsCollector(Kernel& kernel)
      : process_key_(key_of_process(kernel.bpf_tasks(), kernel.explained_pid())),
        probe_(kernel.part<ThreadProbe>()),
        labels_(kernel.part<KernelNames>()),
        user_(kernel),
        stacks_(kernel.part<Helpers>()),
        sample_jobs_(kernel.part<Helpers>()),
        go_jobs_(kernel.part<Helpers>()) {}

  [[nodiscard]] int64_t patience_ns() const override { return Profiler::kDrainEveryNs; }

  void poll() override {
    constexpr uint64_t kPollsPerChoice = 6;
    if (polls_++ % kPollsPerChoice == 0) profiler_.follow(probe_.threads_of(process_key_, false));
    profiler_.drain();
  }

  int64_t take(int64_t tick_ns, SnapshotBuilder& into) override {
    // The first frame that counts is the only one that --explain gets. On a machine without an idle CPU its
    // names are worth a longer wait, provided that the process has just proved readable.
    const int64_t deadline = monotonic_ns() + (++takes_ == 2 && readable_ ? 4 : 1) * kSecond;
    const std::vector<ThreadState> threads = probe_.threads_of(process_key_, true);
    std::string caveat;
    const std::shared_ptr<Profile> profile = start_naming(profiler_.take(), threads);
    ask_for_goroutines(threads);
    const std::vector<std::string> targets = name_targets(threads, probe_, user_);
    std::vector<UserFrames> frames = stacks_.name(threads, deadline - monotonic_ns(), caveat);
    for (size_t index = 0; index < threads.size(); ++index)
      add_thread(threads[index], targets[index], std::move(frames[index]), into);
    sample_jobs_.finish(deadline);
    add_samples(*profile, into);
    if (const std::string why = sample_jobs_.obstacle(profile->pid);
        caveat.empty() && !profile->named && !why.empty())
      caveat = missing_names_text("user stacks", profile->pid, why);

    const std::string go_caveat = add_goroutines(threads, deadline, into);
    readable_ = caveat.empty();
    // Sampling begins with the first interval that counts.
    if (takes_ == 1) profiler_.follow(threads);
    const Health memory = user_.memory_health(tick_ns);
    for (const std::string& each :
         {caveat, go_caveat, memory.reason, memory.note, profiler_.caveat(), labels_.caveat()})
      add_note(into.health(), each);
    return tick_ns;
  }

 private:
  struct Profile {
    Profiler::Batch batch;
    std::vector<UserFrames> frames;  // for each sample
    int32_t pid = 0;
    bool named = false;
  };

  std::shared_ptr<Profile> start_naming(Profiler::Batch batch, std::span<const ThreadState> threads) {
    auto profile = std::make_shared<Profile>(Profile{std::move(batch)});
    std::vector<Profiler::Sample>& samples = profile->batch.samples;
    profile->frames.resize(samples.size());
    const auto live =
        std::ranges::find_if(threads, [](const ThreadState& each) { return each.state != 'Z'; });
    profile->named = samples.empty() || live == threads.end();
    if (profile->named) return profile;
    NameRequest request{live->task.thread->pid};
    profile->pid = request.pid;
    for (Profiler::Sample& sample : samples) request.stacks.push_back(std::move(sample.user));
    sample_jobs_.finish(0);
    if (!sample_jobs_.obstacle(request.pid).empty()) return profile;
    sample_jobs_.ask(live->task.thread->tid, request, [profile](NameAnswer& answer) {
      profile->frames = std::move(answer.stacks);
      profile->named = true;
    });
    return profile;
  }

  void ask_for_goroutines(std::span<const ThreadState> threads) {
    go_jobs_.finish(0);
    const int32_t pid = threads.empty() ? 0 : threads[0].task.process->pid;
    if (!looks_like_go(pid) || !go_jobs_.obstacle(pid).empty()) return;
    go_jobs_.ask(pid, [this](Goroutines found) { goroutines_ = std::move(found); });
  }

  // Returns why some are missing.
  std::string add_goroutines(std::span<const ThreadState> threads, int64_t deadline_ns,
                             SnapshotBuilder& into) {
    go_jobs_.finish(deadline_ns);
    if (threads.empty()) return {};
    const Task& task = threads[0].task;
    const std::string why = goroutines_ ? goroutines_->trouble : go_jobs_.obstacle(task.process->pid);
    // A large program is not read in every frame, and then shows as it last was.
    for (const GoroutineGroup& group : goroutines_.value_or(Goroutines()).groups) {
      into.add(task,
               {{"call", named_label(go_wait_words(group.wait))},
                {"target", group.waits_for_lock() ? named_label(fmt::format("{:#x}", group.lock)) : nullptr},
                {"user_stack", stack_label(group.frames)}},
               {{"threads", 0},
                {"samples", 0},
                {"goroutines", group.count},
                {"age_ns", group.waits_for_lock() ? group.age_ns : 0}});
    }
    return why.empty() ? why : "its goroutines are not all seen: " + why;
  }

  void add_thread(const ThreadState& thread, const std::string& target, UserFrames frames,
                  SnapshotBuilder& into) {
    const std::string activity = activity_of(thread);
    // One glimpse of a running thread says little, and the samples say more.
    const bool waits = activity != "running" && thread.stack.frames[0] != 0;
    into.add(thread.task,
             {{"call", named_label(activity)},
              {"target", target.empty() ? nullptr : named_label(target)},
              {"stack", waits ? labels_.stack(thread.stack) : nullptr},
              {"user_stack", waits ? stack_label(std::move(frames)) : nullptr}},
             {{"threads", 1}, {"samples", 0}});
  }

  // Frame by frame, since a whole stack would lose its innermost locking functions, where time may well go.
  LabelPtr sampled_kernel_stack(const std::vector<uint64_t>& addresses) {
    std::vector<std::string> names;
    for (const uint64_t address : addresses) {
      // The first is no return address, which is what a stack is taken to hold.
      const kernel_stack one{{names.empty() ? address + 1 : address}};
      if (names.size() < STACK_DEPTH) names.push_back(labels_.stack(one)->name);
    }
    return stack_label(std::move(names));
  }

  void add_samples(Profile& profile, SnapshotBuilder& into) {
    for (size_t index = 0; index < profile.frames.size(); ++index) {
      const Profiler::Sample& sample = profile.batch.samples[index];
      into.add(sample.task,
               {{"stack", sampled_kernel_stack(sample.kernel)},
                {"user_stack", stack_label(std::move(profile.frames[index]))}},
               {{"threads", 0}, {"samples", profile.batch.weight}});
    }
  }

  uint64_t process_key_;
  ThreadProbe& probe_;
  KernelNames& labels_;
  // Its own, so that no tab's frame waits behind this one's.
  UserSpace user_;
  UserStacks stacks_;
  NameJobs sample_jobs_;
  GoJobs go_jobs_;
  std::optional<Goroutines> goroutines_;
  Profiler profiler_;
  uint64_t polls_ = 0;
  uint64_t takes_ = 0;
  bool readable_ = false;
};

}  // namespace

std::unique_ptr<Collector> make_threads_collector(Kernel& kernel) {
  return std::make_unique<ThreadsCollector>(kernel);
}

}  // namespace kerntop
