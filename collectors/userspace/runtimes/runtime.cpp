#include "collectors/userspace/runtimes/runtime.hpp"

#include "collectors/userspace/helper/job_kinds.hpp"

namespace kerntop {

std::span<const Runtime* const> all_runtimes() {
  static constexpr std::array kAll{
#define KERNTOP_RUNTIME(name) &runtimes::name,
#include "collectors/userspace/runtimes/runtimes.def"
#undef KERNTOP_RUNTIME
  };
  return kAll;
}

std::string parsers::read_runtime(std::string_view request, const OpenProcess& open_process) {
  const RuntimeRequest asked = RuntimeRequest::decode(request);
  if (asked.runtime >= all_runtimes().size()) fail("there is no such runtime");
  return all_runtimes()[asked.runtime]->read(asked, open_process).encode();
}

}  // namespace kerntop
