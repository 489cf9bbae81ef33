#pragma once

#include "collectors/loading/bpf_object.hpp"
#include "collectors/waits/member_table.hpp"
#include "collectors/waits/refusals.hpp"
#include "collectors/waits/wait_source.hpp"

struct stuck_bpf;

namespace kerntop {

class Kernel;
class SocketSweep;

// Answers for the running kernel, through BPF programs.
class WaitPrograms : public WaitSource {
 public:
  explicit WaitPrograms(Kernel& kernel);
  ~WaitPrograms() override;

  const FlatMap<Member>& members() override { return members_.all(); }
  void notice_modules() override { members_.notice_modules(); }
  uint64_t memory_span() override;
  std::string caveat() override;

  std::string_view peek(uint64_t address, size_t size) override;
  void gather(std::span<uint64_t> addresses) override;
  lock_identity identify(uint64_t waiter, uint64_t lock, uint32_t type) override;

  // Goes to each thread, or walks over all if that is cheaper.
  std::vector<thread_record> threads(std::span<const Question> questions) override;
  std::vector<uint64_t> retrying_threads() override;
  const refusal* refusal_of(uint64_t key) override { return refusals_.of(key); }
  std::vector<opener_record> openers(std::span<const uint64_t> wanted) override;
  std::vector<SuspectSocket> suspect_sockets() override;

  std::vector<std::optional<UserSpace::Words>> words(std::span<const UserSpace::Place> places) override {
    return user_.words(places);
  }
  std::vector<std::string> variables(std::span<const UserSpace::Place> places) override {
    return user_.variables(places);
  }

 private:
  std::vector<thread_record> visit(std::span<const Question> questions);
  bool visit_alone(int32_t tid, std::vector<thread_record>& into);
  bool can_visit_alone();

  UserSpace& user_;
  MemberTable members_;
  Refusals refusals_;
  SocketSweep* sweep_ = nullptr;
  std::unique_ptr<Bpf<stuck_bpf>> bpf_;
  HookPtr refusal_hook_;
  std::optional<HookLease> refusal_lease_;
  std::optional<TaskIterator> all_threads_;
  std::optional<TaskIterator> all_files_;
  bool visits_alone_ = false;
  size_t threads_on_machine_ = 0;
};

}  // namespace kerntop
