#pragma once

#include <set>

#include "collectors/userspace/helper/process_jobs.hpp"
#include "collectors/waits/programs/program_signs.hpp"
#include "collectors/waits/wait_finder.hpp"

namespace kerntop {

// Has the programs that show a sign of waiting read by the helper, and joins the waits for their own locks to
// the chains.
class ProgramWatch : public HiddenWaits {
 public:
  ProgramWatch(Helpers& helpers, SchedProbe& sched) : jobs_(helpers, JobKind::read_runtime), sched_(sched) {}

  void withdraw(ThreadTracker& tracker) override;
  void add(const ChainTools& tools, const SchedProbe::Batches& batches, int64_t tick_ns,
           std::vector<uint64_t>& waiting) override;
  void describe(const ChainTools& tools, Waits& into) override;

 private:
  struct Lasting {
    uint64_t object = 0;
    uint64_t since_ns = 0;
  };
  // One process, or the family that shares its locks.
  struct Subject {
    const Runtime* runtime = nullptr;
    std::map<int32_t, Suspect>
        suspects;                  // by their own ids: those to ask about, and those that were found waiting
    std::optional<Suspect> first;  // any of its threads
    std::set<int32_t> framed;
    Reading reading;
    int64_t asked_ns = 0;  // the tick of the question that `reading` answers
    int64_t due_ns = 0;
    int64_t pause_ns = 0;
    bool has_news = false;  // a suspect that has not been asked about
    bool is_troubled = false;
    double paused_share = 0;
    double collecting_share = 0;
    std::map<int32_t, Lasting> waits;
  };

  static uint64_t subject_key(const ProgramSigns::Program& program);
  void gather_suspects(KernelMemory& memory);
  void ask(uint64_t key, Subject& subject, KernelMemory& memory);
  void accept(Subject& subject, Reading reading, int64_t asked_ns, KernelMemory& memory);
  // Null unless the program has such a thread.
  const Suspect* thread_of(Subject& subject, int32_t id, const ChainTools& tools);
  void impose(Subject& subject, const ChainTools& tools, std::vector<uint64_t>& waiting);
  void note_chains(const Waits& waits, const ChainTools& tools);
  void forget_old(TaskTable& table);

  ProgramSigns signs_;
  ProcessJobs jobs_;
  SchedProbe& sched_;
  std::map<uint64_t, Subject> subjects_;
  FlatMap<int64_t> stirred_ns_;  // by the thread's key
  std::vector<uint64_t> imposed_;
  std::string note_;
  int64_t tick_ns_ = 0;
  int64_t swept_ns_ = 0;
};

}  // namespace kerntop
