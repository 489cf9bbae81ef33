#include "collectors/loading/bpf_object.hpp"

#include <bpf/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <numeric>
#include <span>

#include "base/text.hpp"
#include "bpf/common/gaps.h"
#include "bpf/tasks/tasks.h"
#include "collectors/loading/hook_costs.hpp"
#include "collectors/loading/hook_sections.hpp"
#include "collectors/loading/load_log.hpp"
#include "collectors/loading/privileges.hpp"

namespace kerntop {
namespace {

std::atomic<size_t> most_ring_bytes{SIZE_MAX};

// A failed load has closed what it had opened, which may be this many descriptors.
bool descriptors_run_short() {
  std::array<Fd, 48> spare;
  for (Fd& each : spare) each = Fd(dup(STDERR_FILENO));
  return !spare.back();
}

}  // namespace

int possible_cpus() {
  const int cpus = libbpf_num_possible_cpus();
  if (cpus < 0) fail("cannot read /sys/devices/system/cpu/possible: {}", error_text(-cpus));
  return cpus;
}

uint32_t run_program(const bpf_program* program) {
  bpf_test_run_opts options;
  clear_options(options);
  if (bpf_prog_test_run_opts(bpf_program__fd(program), &options) != 0)
    fail("cannot run the BPF program {}: {}", bpf_program__name(program), error_text(errno));
  return options.retval;
}

BpfObject::BpfObject(const KernelBtf& btf) : btf_(btf) {
  begin_load_log();
  hook_sections::take_over();
  types_file_ = Fd(memfd_create("types", MFD_CLOEXEC));
  if (!types_file_) fail_to("open", errno);
  types_path_ = types_file_.path();
  clear_options(options_);
  options_.btf_custom_path = types_path_.c_str();
}

// Both builds have the same programs, maps and variables, so one skeleton serves either.
void BpfObject::reopen(bpf_object_skeleton* skeleton, const void* build, size_t size) {
  bpf_object__close(std::exchange(*skeleton->obj, nullptr));
  skeleton->data = build;
  skeleton->data_sz = size;
  if (const int error = bpf_object__open_skeleton(skeleton, &options_)) fail_to("open", -error);
}

void BpfObject::limit_rings(size_t bytes) { most_ring_bytes = std::bit_floor(bytes); }

void BpfObject::prepare_to_load(const bpf_object_skeleton& skeleton) {
  const std::string types = btf_.types_for(object_);
  if (write(types_file_.get(), types.data(), types.size()) != std::ssize(types)) fail_to("load", errno);
  begin_load_log();
  btf_.find_hooks(object_);
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, object_) {
    if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF && bpf_map__max_entries(map) > most_ring_bytes)
      bpf_map__set_max_entries(map, static_cast<uint32_t>(most_ring_bytes));
  }
  if (before_load)
    before_load(object_, {static_cast<const char*>(skeleton.data), skeleton.data_sz}, types_file_.get());
}

// If its probe for that feature runs short of something, libbpf loads an object without mapping its
// variables.
void BpfObject::check_variables(const bpf_object_skeleton& skeleton) {
  for (const bpf_map_skeleton& map : std::span(skeleton.maps, static_cast<size_t>(skeleton.map_cnt))) {
    if (map.mmaped != nullptr && *map.mmaped == nullptr)
      fail_to("load", descriptors_run_short() ? EMFILE : ENOMEM);
  }
}

void BpfObject::fail_to(const char* action, int error) {
  int shortage = shortage_behind(error);
  // libbpf probes for features as it loads, and takes a probe that finds no descriptor for a missing feature.
  if (shortage == 0 && descriptors_run_short()) shortage = EMFILE;
  if (shortage != 0) fail("cannot {} a BPF program: {}", action, error_text(shortage));
  if (const std::string reason = lockdown_reason(); !reason.empty()) throw Failure(reason);
  if (const std::string refusal = refusal_in(load_log()); !refusal.empty()) throw Failure(refusal);
  constexpr int kKernelsNotSupported = 524;
  if (error == kKernelsNotSupported)
    fail("this kernel cannot {} such a BPF program (on arm64, Linux 6.4 was the first that could)", action);
  if (error == EACCES) {
    fail(
        "the kernel's verifier or a security policy refused to {} a BPF program (KERNTOP_DEBUG=1 kerntop "
        "--check shows the verifier's reasons)",
        action);
  }
  if (error == EPERM) {
    fail(
        "the kernel refused to {} a BPF program: {} (a security policy or a container may forbid it, or "
        "before Linux 5.11 a low ulimit -l)",
        action, error_text(error));
  }
  fail("cannot {} a BPF program: {} (KERNTOP_DEBUG=1 kerntop --check shows the kernel's reasons)", action,
       error_text(error));
}

void BpfObject::attach_hooks() {
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_) {
    const bool names_its_hook = bpf_program__type(program) == BPF_PROG_TYPE_TRACING &&
                                bpf_program__expected_attach_type(program) != BPF_TRACE_ITER;
    if (bpf_program__autoload(program) && bpf_program__autoattach(program) && names_its_hook)
      links_.push_back(attach(program));
  }
}

Link BpfObject::attach_to(const bpf_program* program, const std::string& tracepoint) const {
  if (!btf_.has_tracepoint(tracepoint)) return nullptr;
  Link link(bpf_program__attach_raw_tracepoint(program, tracepoint.c_str()));
  if (!link) fail("cannot attach to the tracepoint {}: {}", tracepoint, error_text(errno));
  return link;
}

Link BpfObject::attach(const bpf_program* program) {
  Link link(bpf_program__attach(program));
  if (!link) fail_to("attach", errno);
  return link;
}

void BpfObject::detach_hooks() {
  while (!links_.empty()) links_.pop_back();
}

Hook::Terms BpfObject::hook_terms(std::string events, std::function<void()> forget) {
  return {std::move(events), [this] { attach_hooks(); },
          [this, forget = std::move(forget)] {
            detach_hooks();
            if (forget) forget();
          },
          [this] { return spent_ns(); }};
}

uint64_t BpfObject::tally(uint32_t which) const {
  std::vector<uint64_t> per_cpu(static_cast<size_t>(possible_cpus()));
  bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object_, "tallies"), &which, per_cpu.data());
  return std::accumulate(per_cpu.begin(), per_cpu.end(), uint64_t{0});
}

int64_t BpfObject::spent_ns() const { return hook_cost::of_sum(static_cast<int64_t>(tally(TALLY_PRICES))); }

std::string BpfObject::gaps() const {
#define GAP_WORDS(name, words) words,
  constexpr std::array kWords{KERNEL_GAPS(GAP_WORDS)};
#undef GAP_WORDS
  const uint32_t bits = run_program(bpf_object__find_program_by_name(object_, "gaps"));
  std::vector<std::string> missing;
  for (size_t gap = 0; gap < kWords.size(); ++gap) {
    if ((bits >> gap & 1U) != 0) missing.emplace_back(kWords.at(gap));
  }
  return missing.empty() ? "" : "this kernel lacks the fields that tell " + join(missing, ", and ");
}

int64_t BpfObject::take_lost() {
  uint64_t total = tally(TALLY_LOST);
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_) {
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    if (bpf_program__autoload(program) && bpf_program__expected_attach_type(program) != BPF_TRACE_ITER &&
        bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) == 0) {
      total += info.recursion_misses;
    }
  }
  const int64_t now = std::max(static_cast<int64_t>(total), lost_so_far_);
  return now - std::exchange(lost_so_far_, now);
}

TaskIterator::TaskIterator(bpf_program* program) : link_(bpf_program__attach_iter(program, nullptr)) {
  if (!link_) fail("cannot attach a BPF task iterator: {}", error_text(errno));
}

void TaskIterator::run(const std::function<size_t(std::string_view)>& consume) {
  const Fd output(bpf_iter_create(bpf_link__fd(link_.get())));
  if (!output) fail("cannot list tasks: {}", error_text(errno));
  std::array<char, 65536> buffer{};
  size_t filled = 0;
  for (;;) {
    const ssize_t count = read(output.get(), buffer.data() + filled, buffer.size() - filled);
    if (count == 0) return;
    if (count < 0 && errno != EAGAIN && errno != EINTR) fail("cannot list tasks: {}", error_text(errno));
    if (count < 0) continue;
    filled += static_cast<size_t>(count);
    const size_t used = consume({buffer.data(), filled});
    filled -= used;
    std::memmove(buffer.data(), buffer.data() + used, filled);
  }
}

RingReader::RingReader(const bpf_map* ring, std::function<void(std::string_view)> on_record)
    : on_record_(std::move(on_record)), capacity_(bpf_map__max_entries(ring)) {
  const auto deliver = [](void* context, void* data, size_t size) {
    auto& reader = *static_cast<RingReader*>(context);
    reader.on_record_({static_cast<const char*>(data), size});
    // Producers that outrun the reader must not keep it here for ever.
    reader.consumed_ += size;
    return reader.consumed_ > reader.capacity_ ? -EAGAIN : 0;
  };
  ring_.reset(ring_buffer__new(bpf_map__fd(ring), deliver, this, nullptr));
  if (!ring_) fail("cannot map a BPF ring buffer: {}", error_text(errno));
}

void RingReader::drain() {
  consumed_ = 0;
  ring_buffer__consume(ring_.get());
}

}  // namespace kerntop
