#pragma once

#include <string>

struct btf;

namespace kerntop {

// The kernel's types that go by the names of those in `wanted`, with all that they hold by value, as raw BTF.
// libbpf searches all of the types that it is given once for each name, which took a third of kerntop's
// start.
std::string trimmed_btf(const btf* kernel, const btf* wanted);

}  // namespace kerntop
