#include "collectors/waits/wait_programs.hpp"

#include <bpf/bpf.h>
#include <unistd.h>

#include "bpf/stuck.skel.h"
#include "collectors/kernel/kernel.hpp"
#include "collectors/kernel/system_calls.hpp"
#include "collectors/sockets/socket_sweep.hpp"
#include "collectors/tasks/bpf_tasks.hpp"
#include "collectors/waits/mechanism.hpp"

namespace kerntop {
namespace {

void choose_ignored_calls(std::span<bool> ignored) {
  for (size_t number = 0; number < ignored.size(); ++number)
    ignored[number] = (sleep_in_call(static_cast<int64_t>(number)) & sleeps_of_interest()) == 0;
}

// Without it, the waits of threads that block are still found. The tab that it serves says why it is missing.
SocketSweep* sweep_if_it_loads(Kernel& kernel) {
  try {
    return &kernel.part<SocketSweep>();
  } catch (const Failure&) {
    return nullptr;
  }
}

}  // namespace

WaitPrograms::WaitPrograms(Kernel& kernel)
    : user_(kernel.part<UserSpace>()),
      members_(kernel.bpf_tasks().btf(), types_of_interest()),
      sweep_(sweep_if_it_loads(kernel)) {
  BpfTasks& tasks = kernel.bpf_tasks();
  const std::lock_guard turn(kernel.loading());
  bpf_ = std::make_unique<Bpf<stuck_bpf>>(tasks.btf());
  Bpf<stuck_bpf>& bpf = *bpf_;
  bpf_map__set_max_entries(bpf->maps.stacks, 1);
  choose_ignored_calls(bpf->rodata->ignored_calls);
  tasks.load_beside(bpf);
  refusal_hook_ = kernel.hooks().add(bpf.hook_terms("requests for file locks"));
  refusal_lease_.emplace(refusal_hook_);
  all_threads_.emplace(bpf->progs.threads);
  all_files_.emplace(bpf->progs.openers);
  visits_alone_ = can_visit_alone();
  gather({});
}

WaitPrograms::~WaitPrograms() = default;

// RAM has holes.
uint64_t WaitPrograms::memory_span() {
  return 2 * static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * page_bytes()) + (uint64_t{4} << 30U);
}

// Before Linux 6.1 an iterator cannot be kept to one thread, and for long after, only to a process's first.
bool WaitPrograms::can_visit_alone() {
  for (const std::string& name : list_directory("/proc/self/task")) {
    const auto tid = static_cast<int32_t>(std::strtol(name.c_str(), nullptr, 10));
    if (tid <= 0 || tid == getpid()) continue;
    std::vector<thread_record> none;
    return visit_alone(tid, none) && (*bpf_)->bss->visited == 1;
  }
  return false;
}

bool WaitPrograms::visit_alone(int32_t tid, std::vector<thread_record>& into) {
  bpf_iter_link_info which{};
  std::memset(&which, 0, sizeof which);
  which.task.tid = static_cast<uint32_t>(tid);
  bpf_iter_attach_opts options{};
  clear_options(options);
  options.link_info = &which;
  options.link_info_len = sizeof which;
  const Link link(bpf_program__attach_iter((*bpf_)->progs.threads, &options));
  const Fd output(link ? bpf_iter_create(bpf_link__fd(link.get())) : -1);
  thread_record record{};
  const ssize_t count = output ? read(output.get(), &record, sizeof record) : -1;
  if (count == sizeof record) into.push_back(record);
  return count >= 0;
}

std::string WaitPrograms::caveat() {
  return refusal_hook_->attached()
             ? ""
             : "file locks that are tried again and again are not seen while their hook is paused";
}

std::vector<uint64_t> WaitPrograms::retrying_threads() {
  return refusals_.refresh(bpf_map__fd((*bpf_)->maps.refusals), monotonic_ns());
}

std::vector<thread_record> WaitPrograms::threads(std::span<const Question> questions) {
  std::vector<thread_record> records = visit(questions);
  for (thread_record& record : records) refusals_.amend(record);
  return records;
}

std::vector<thread_record> WaitPrograms::visit(std::span<const Question> questions) {
  // Going to one thread costs about as much as passing this many in a walk.
  constexpr size_t kVisitPrice = 20;
  std::vector<thread_record> records;
  if (questions.empty()) return records;
  auto& globals = *(*bpf_)->bss;
  std::memset(globals.wishes, WISH_NOTHING, sizeof globals.wishes);
  for (const Question& question : questions) {
    uint8_t& slot = globals.wishes[question.key % WANTED_SLOTS];
    slot = std::max<uint8_t>(slot, refusals_.of(question.key) != nullptr ? WISH_ALWAYS : question.wanted);
  }
  if (visits_alone_ && questions.size() * kVisitPrice < threads_on_machine_ &&
      std::all_of(questions.begin(), questions.end(), [&](const Question& question) {
        return question.tid == 0 || visit_alone(question.tid, records);
      }))
    return records;
  records.clear();
  globals.visited = 0;
  all_threads_->each<thread_record>([&](const thread_record& record) { records.push_back(record); });
  threads_on_machine_ = globals.visited;
  return records;
}

std::vector<opener_record> WaitPrograms::openers(std::span<const uint64_t> wanted) {
  const int table = bpf_map__fd((*bpf_)->maps.wanted_files);
  for (uint64_t key = 0;
       bpf_map_get_next_key(table, nullptr, &key) == 0 && bpf_map_delete_elem(table, &key) == 0;) {
  }
  const uint8_t present = 1;
  for (const uint64_t key : wanted) {
    if (bpf_map_update_elem(table, &key, &present, BPF_ANY) != 0)
      fail("cannot add to a BPF table: {}", error_text(errno));
  }
  (*bpf_)->bss->wants_tcp = std::ranges::any_of(wanted, [](uint64_t key) { return IS_TCP_KEY(key); });
  std::vector<opener_record> records;
  all_files_->each<opener_record>([&](const opener_record& record) { records.push_back(record); });
  return records;
}

std::vector<WaitSource::SuspectSocket> WaitPrograms::suspect_sockets() {
  std::vector<SuspectSocket> suspects;
  if (sweep_ == nullptr) return suspects;
  sweep_->advance();
  for (const socket_handle& handle : sweep_->suspects()) {
    if (handle.sign != SIGN_LISTENS)
      suspects.push_back({handle.task, handle.file, static_cast<int32_t>(handle.global_pid)});
  }
  return suspects;
}

std::string_view WaitPrograms::peek(uint64_t address, size_t size) {
  auto& globals = *(*bpf_)->bss;
  globals.peek_address = address;
  globals.peek_size = size;
  if (run_program((*bpf_)->progs.peek) != 0) return {};
  return {reinterpret_cast<const char*>(globals.peeked), size};
}

void WaitPrograms::gather(std::span<uint64_t> addresses) {
  auto& globals = *(*bpf_)->bss;
  do {
    const std::span<uint64_t> part = addresses.first(std::min<size_t>(addresses.size(), PEEK_WORDS));
    std::copy(part.begin(), part.end(), globals.peeked);
    globals.peek_size = part.size();
    run_program((*bpf_)->progs.gather);
    std::copy_n(globals.peeked, part.size(), part.begin());
    addresses = addresses.subspan(part.size());
  } while (!addresses.empty());
}

lock_identity WaitPrograms::identify(uint64_t waiter, uint64_t lock, uint32_t type) {
  auto& globals = *(*bpf_)->bss;
  globals.lock_waiter = waiter;
  globals.lock_in_question = {.address = lock, .type = type};
  run_program((*bpf_)->progs.identify_lock);
  return globals.lock_in_question;
}

}  // namespace kerntop
