#pragma once

#include <cstdint>

struct bpf_program;

// To find the type of a tracepoint or an iterator, libbpf reads all of the kernel's types again for each
// object, which takes a quarter of kerntop's start. kerntop has read them already, so it supplies those
// types.
namespace kerntop::hook_sections {

// Call this before an object is opened.
void take_over();
// The id of bpf_rdonly_cast, if the kernel has it; see bpf/common/direct_loads.h.
void set_cast_function(uint32_t id);
// Each program of a tp_btf/ or iter/ section needs this before it loads.
void set_hook_type(bpf_program* program, uint32_t type_id);

}  // namespace kerntop::hook_sections
