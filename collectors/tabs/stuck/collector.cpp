#include "base/text.hpp"
#include "collectors/kernel/kernel.hpp"
#include "collectors/kernel/notes.hpp"
#include "collectors/probes/lock_probe.hpp"
#include "collectors/probes/thread_times_collector.hpp"
#include "collectors/stacks/kernel_names.hpp"
#include "collectors/tabs/stuck/go_rows.hpp"
#include "collectors/tabs/stuck/stack_choice.hpp"
#include "collectors/tabs/stuck/tab.hpp"
#include "collectors/tasks/kernel_threads.hpp"
#include "collectors/userspace/user_space.hpp"
#include "collectors/waits/chain.hpp"
#include "collectors/waits/wait_probe.hpp"

namespace kerntop {
namespace {

using Texts = std::vector<std::string>;

const Texts& frames_of(const ChainLink& link) { return *link.stack->field<Texts>("frames"); }

FieldValue text_or_null(const std::string& text) { return text.empty() ? FieldValue() : FieldValue(text); }

// An owner that is no task.
LabelPtr bracketed_owner(const Culprit& culprit, bool certain, const std::string& condition) {
  const std::string name = culprit.row_name();
  return keyed_label(culprit.is_known() ? mix(hash_text(name), certain ? 1 : 0) : unknown_label()->key, name,
                     {{"certain", certain},
                      {"task_state", {}},
                      {"cgroup", {}},
                      {"container", {}},
                      {"frames", Texts()},
                      {"deadlock", false},
                      {"user_frames", Texts()},
                      {"condition", text_or_null(condition)},
                      {"wait", {}},
                      {"busy", false},
                      {"works_for_others", false}});
}

// Where busy threads spend their time, from one look at each tick.
class BusyFunctions {
 public:
  // Returns the function that the thread has most often been found in lately.
  std::string note(uint64_t key, const Texts& frames, int64_t tick_ns) {
    constexpr size_t kMostLooks = 15;
    Looks& looks = looks_[key];
    if (std::exchange(looks.tick_ns, tick_ns) != tick_ns && !frames.empty()) {
      if (looks.functions.size() == kMostLooks) looks.functions.pop_back();
      looks.functions.insert(looks.functions.begin(), frames[0]);
    }
    const auto times = [&](const std::string& name) { return std::ranges::count(looks.functions, name); };
    return looks.functions.empty() ? "" : std::ranges::max(looks.functions, {}, times);
  }

  void forget_old(int64_t tick_ns) {
    constexpr int64_t kRememberedNs = 30 * kSecond;
    looks_.erase_if([&](const Looks& looks) { return looks.tick_ns < tick_ns - kRememberedNs; });
  }

 private:
  struct Looks {
    Texts functions;  // the newest first
    int64_t tick_ns = 0;
  };

  FlatMap<Looks> looks_;
};

// The labels of one tick's chains.
class ChainLabels {
 public:
  ChainLabels(const Waits& waits, UserSpace& user, BusyFunctions& busy)
      : tick_ns_(waits.tick_ns), busy_(busy) {
    // A program's own frames say more than its runtime's.
    for (const auto& [key, frames] : waits.program_frames) user_frames_[key] = frames;
    std::vector<LabelPtr> threads = threads_to_unwind(waits.chains);
    std::erase_if(threads, [&](const LabelPtr& thread) { return user_frames_.find(thread->key) != nullptr; });
    std::vector<UserSpace::Frames> stacks = user.stacks(threads);
    for (size_t index = 0; index < threads.size(); ++index)
      user_frames_[threads[index]->key] = std::move(stacks[index]);
  }

  LabelPtr owner(const Chain& chain) {
    const ChainLink& root = *chain.links.back();
    const uint64_t key = mix(chain.ends_in_task() ? root.task.thread->key : hash_text(chain.end.row_name()),
                             chain.certain ? 1 : 0);
    LabelPtr& known = owners_[key];
    if (known) return known;
    if (!chain.ends_in_task()) return known = bracketed_owner(chain.end, chain.certain, chain.end_condition);
    auto label = std::make_shared<Label>(*root.task.thread);
    label->key = key;
    label->name = root.name;
    const std::string wait =
        chain.beyond.is_known() ? root.phrase + " on " + chain.beyond.words() : root.phrase;
    label->fields.insert(label->fields.end(),
                         {{"certain", chain.certain},
                          {"task_state", std::string(1, root.state)},
                          {"cgroup", root.task.cgroup->name},
                          {"container", text_or_null(root.task.container && is_named(*root.task.container)
                                                         ? root.task.container->name
                                                         : "")},
                          {"frames", frames_of(root)},
                          {"deadlock", chain.deadlock},
                          {"user_frames", user_frames(root)},
                          {"condition", text_or_null(condition_of_root(root))},
                          {"wait", text_or_null(wait)},
                          {"busy", root.is_busy},
                          {"works_for_others", employer_of(*root.task.process) != Employer::itself}});
    return known = label;
  }

  LabelPtr thread(const Chain& chain) {
    std::vector<int64_t> tids;
    std::vector<int64_t> pids;
    Texts names;
    Texts conditions;
    Texts waits;
    std::vector<int64_t> open_ended;
    Texts kernel_stacks;
    Texts user_stacks;
    const size_t waiters = chain.links.size() - (chain.ends_in_task() ? 1 : 0);
    for (size_t index = 0; index < chain.links.size(); ++index) {
      const ChainLink& link = *chain.links[index];
      tids.push_back(link.task.thread->tid);
      pids.push_back(link.task.thread->pid);
      names.push_back(link.name);
      conditions.push_back(link.condition);
      if (index < waiters) waits.push_back(link.phrase);
      if (index < waiters && link.is_open_ended) open_ended.push_back(static_cast<int64_t>(index));
      if (index == 0 || index >= waiters) continue;
      kernel_stacks.push_back(join(frames_of(link), " < "));
      user_stacks.push_back(join(user_frames(link), " < "));
    }
    const ChainLink& own = *chain.links.front();
    auto label = std::make_shared<Label>(*own.task.thread);
    label->name = own.name;
    // A label holds one chain.
    if (chain.is_further_wait) label->key = mix(label->key, hash_text(own.lock->name));
    label->fields.reserve(label->fields.size() + 13);
    label->fields.push_back({"frames", frames_of(own)});
    label->fields.push_back({"chain", std::move(tids)});
    label->fields.push_back({"user_frames", user_frames(own)});
    label->fields.push_back({"chain_names", std::move(names)});
    label->fields.push_back({"chain_waits", std::move(waits)});
    label->fields.push_back({"between_stacks", std::move(kernel_stacks)});
    label->fields.push_back({"between_user_stacks", std::move(user_stacks)});
    label->fields.push_back({"found_age_ns", chain.found_age_ns});
    label->fields.push_back({"chain_conditions", std::move(conditions)});
    label->fields.push_back({"chain_pids", std::move(pids)});
    label->fields.push_back({"chain_left_out", static_cast<int64_t>(chain.left_out)});
    label->fields.push_back({"chain_open_ended", std::move(open_ended)});
    const ChainLink& last = *chain.links[waiters - 1];
    label->fields.push_back(
        {"chain_peer", text_or_null(last.is_on_peer && last.lock ? last.lock->name : "")});
    return label;
  }

 private:
  const Texts& user_frames(const ChainLink& link) { return user_frames_[link.task.thread->key]; }

  std::string condition_of_root(const ChainLink& root) {
    const std::string function =
        root.is_busy ? busy_.note(root.task.thread->key, user_frames(root), tick_ns_) : "";
    return function.empty() ? root.condition : root.condition + ", in " + function;
  }

  int64_t tick_ns_;
  BusyFunctions& busy_;
  FlatMap<UserSpace::Frames> user_frames_;
  FlatMap<LabelPtr> owners_;
};

class StuckCollector : public ThreadTimesCollector {
 public:
  explicit StuckCollector(Kernel& kernel)
      : ThreadTimesCollector(kernel),
        labels_(kernel.part<KernelNames>()),
        waits_(kernel.part<WaitProbe>()),
        user_(kernel.part<UserSpace>()),
        go_(kernel) {
    try {
      lock_hook_.emplace(LockProbe::with_contention(kernel).hook());
    } catch (const Failure& failure) {
      caveat_ = fmt::format("threads that spin on a lock are not seen: {}", failure.what());
    }
  }

 private:
  void add(const SchedProbe::Batches& batches, SnapshotBuilder& into) override {
    for (const std::string& caveat : {caveat_, labels_.caveat()}) {
      if (!caveat.empty()) into.health().degrade(caveat);
    }
    if (lock_hook_) lock_hook_->take_coverage(into.health());
    if (batches.empty()) return;
    const std::shared_ptr<const Waits> waits = waits_.at(batches.back()->tick_ns);
    if (!waits->caveat.empty()) into.health().degrade(waits->caveat);
    if (!waits->chains.empty()) add_chains(*waits, into);
    add_go_rows(go_, batches, bracketed_owner({}, false, ""), into);
    add_note(into.health(), user_.caveat());
  }

  void add_chains(const Waits& waits, SnapshotBuilder& into) {
    busy_.forget_old(waits.tick_ns);
    ChainLabels labels(waits, user_, busy_);
    for (const auto& chain : waits.chains) {
      const ChainLink& own = *chain->links.front();
      LabelPtr& type = types_[hash_text(own.type)];
      if (!type && !own.type.empty()) type = named_label(own.type);
      Task task = own.task;
      task.thread = labels.thread(*chain);
      into.add(task,
               {{"owner", labels.owner(*chain)}, {"lock", own.lock}, {"type", type}, {"stack", own.stack}},
               {{"waiters", 1}, {"age_ns", chain->age_ns}});
    }
  }

  KernelNames& labels_;
  WaitProbe& waits_;
  UserSpace& user_;
  GoWatch go_;
  std::optional<HookLease> lock_hook_;
  std::string caveat_;
  FlatMap<LabelPtr> types_;
  BusyFunctions busy_;
};

}  // namespace

std::unique_ptr<Collector> make_stuck_collector(Kernel& kernel) {
  return std::make_unique<StuckCollector>(kernel);
}

}  // namespace kerntop
