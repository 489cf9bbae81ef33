#include "collectors/loading/hook_sections.hpp"

#include <bpf/bpf.h>

#include <atomic>
#include <mutex>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "bpf/common/direct_loads.h"
#include "collectors/loading/bpf_object.hpp"

namespace kerntop::hook_sections {
namespace {

std::atomic<int32_t> cast_function{0};

int link_casts(bpf_program* program) {
  if (cast_function == 0) return 0;
  const bpf_insn* first = bpf_program__insns(program);
  std::vector<bpf_insn> code(first, first + bpf_program__insn_cnt(program));
  for (bpf_insn& each : code) {
    if (each.code != (BPF_JMP | BPF_CALL) || each.src_reg != 0 || each.imm != CAST_PLACEHOLDER) continue;
    each.src_reg = BPF_PSEUDO_KFUNC_CALL;
    each.imm = cast_function;
  }
  return bpf_program__set_insns(program, code.data(), code.size());
}

// libbpf leaves the kernel's types unread only for a program that has another program as its target. So the
// id of the hook's type travels in the target's place, and is moved to its own just before the load.
int finish_program(bpf_program* program, bpf_prog_load_opts* options, long /*cookie*/) {
  options->attach_btf_id = std::exchange(options->attach_prog_fd, 0);
  return link_casts(program);
}

int attach_to_hook(const bpf_program* program, long /*cookie*/, bpf_link** link) {
  *link = bpf_program__attach_trace(program);
  return *link != nullptr ? 0 : -errno;
}

void handle(const char* prefix, bpf_attach_type type, libbpf_prog_attach_fn_t attach) {
  libbpf_prog_handler_opts options{};
  clear_options(options);
  options.prog_prepare_load_fn = finish_program;
  options.prog_attach_fn = attach;
  if (libbpf_register_prog_handler(prefix, BPF_PROG_TYPE_TRACING, type, &options) < 0)
    fail("cannot set up libbpf: {}", error_text(errno));
}

}  // namespace

void take_over() {
  static std::once_flag once;
  std::call_once(once, [] {
    handle("tp_btf/", BPF_TRACE_RAW_TP, attach_to_hook);
    handle("iter/", BPF_TRACE_ITER, nullptr);
  });
}

void set_cast_function(uint32_t id) { cast_function = static_cast<int32_t>(id); }

void set_hook_type(bpf_program* program, uint32_t type_id) {
  bpf_program__set_attach_target(program, static_cast<int>(type_id), nullptr);
}

}  // namespace kerntop::hook_sections
