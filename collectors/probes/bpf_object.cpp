#include "collectors/probes/bpf_object.hpp"

#include <bpf/bpf.h>
#include <linux/capability.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <numeric>

#include "collectors/probes/privileges.hpp"

namespace kerntop {
namespace {

std::atomic<size_t> most_ring_bytes{SIZE_MAX};

int print_if_debugging(libbpf_print_level level, const char* format, va_list arguments) {
  static const bool debugging = getenv("KERNTOP_DEBUG") != nullptr;
  return debugging && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

// A failed load has closed what it had opened, which may be this many descriptors.
bool descriptors_run_short() {
  std::array<Fd, 48> spare;
  for (Fd& each : spare) each = Fd(dup(STDERR_FILENO));
  return !spare.back();
}

}  // namespace

const bpf_object_open_opts* BpfObject::open_options() {
  static const bpf_object_open_opts options = [] {
    libbpf_set_print(print_if_debugging);
    bpf_object_open_opts chosen{};
    chosen.sz = sizeof chosen;
    // Otherwise libbpf looks for types that the kernel lacks in its modules, which takes CAP_SYS_ADMIN.
    if (!has_capability(CAP_SYS_ADMIN)) chosen.btf_custom_path = "/sys/kernel/btf/vmlinux";
    return chosen;
  }();
  return &options;
}

void BpfObject::limit_rings(size_t bytes) { most_ring_bytes = std::bit_floor(bytes); }

void BpfObject::shrink_rings() {
  bpf_map* map = nullptr;
  bpf_object__for_each_map(map, object_) {
    if (bpf_map__type(map) == BPF_MAP_TYPE_RINGBUF && bpf_map__max_entries(map) > most_ring_bytes)
      bpf_map__set_max_entries(map, static_cast<uint32_t>(most_ring_bytes));
  }
}

void BpfObject::fail_to(const char* action, int error) {
  // libbpf probes for features as it loads, and takes a probe that finds no descriptor for a missing feature.
  const int shortage =
      error == ENOMEM || error == ENFILE || error == EMFILE ? error : (descriptors_run_short() ? EMFILE : 0);
  if (shortage != 0) fail("cannot {} a BPF program: {}", action, error_text(shortage));
  if (const std::string reason = lockdown_reason(); !reason.empty()) throw Failure(reason);
  if (error == EACCES) {
    fail(
        "the kernel's verifier or a security policy refused to {} a BPF program (KERNTOP_DEBUG=1 kerntop "
        "--check shows the verifier's reasons)",
        action);
  }
  if (error == EPERM) {
    fail("the kernel refused to {} a BPF program: {} (a security policy or a container may forbid it)",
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
    if (!bpf_program__autoload(program) || !names_its_hook) continue;
    Link link(bpf_program__attach(program));
    if (!link) fail_to("attach", errno);
    links_.push_back(std::move(link));
  }
}

int64_t BpfObject::take_lost() {
  std::vector<uint64_t> per_cpu(static_cast<size_t>(libbpf_num_possible_cpus()));
  const uint32_t zero = 0;
  bpf_map_lookup_elem(bpf_object__find_map_fd_by_name(object_, "lost"), &zero, per_cpu.data());
  uint64_t total = std::accumulate(per_cpu.begin(), per_cpu.end(), uint64_t{0});
  bpf_program* program = nullptr;
  bpf_object__for_each_program(program, object_) {
    bpf_prog_info info{};
    uint32_t size = sizeof info;
    if (bpf_program__autoload(program) &&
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
