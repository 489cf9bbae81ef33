// What direct_loads.bpf.h shares with user space.
#pragma once

// The number of no helper. User space turns each call of it into one of the kernel's bpf_rdonly_cast. libbpf
// could link that function too, but would read all of the kernel's types again to find it.
enum { CAST_PLACEHOLDER = 0x7fff0000 };
