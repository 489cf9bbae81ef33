#pragma once

#include <string>

namespace kerntop {

// Has libbpf's messages kept for the thread that causes them, and with KERNTOP_DEBUG also printed.
void begin_load_log();
// Those since this thread began its log.
const std::string& load_log();
// The lack of memory or descriptors that made the load fail with that error, or 0. libbpf may return another
// error.
int shortage_behind(int error);
// Which program the kernel refused and what for, in a few words; empty if the log does not say.
std::string refusal_in(std::string_view log);

}  // namespace kerntop
