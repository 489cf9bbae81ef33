#include "collectors/loading/privileges.hpp"

#include <sys/capability.h>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {

bool has_capability(int capability) {
  const Owned<std::remove_pointer_t<cap_t>, cap_free> sets(cap_get_proc());
  cap_flag_value_t value = CAP_CLEAR;
  return sets && cap_get_flag(sets.get(), capability, CAP_EFFECTIVE, &value) == 0 && value == CAP_SET;
}

std::string missing_bpf_privileges() {
  if (has_capability(CAP_SYS_ADMIN)) return {};
  std::vector<std::string> missing;
  if (!has_capability(CAP_BPF)) missing.emplace_back("CAP_BPF");
  if (!has_capability(CAP_PERFMON)) missing.emplace_back("CAP_PERFMON");
  if (missing.empty()) return {};
  return "no permission to trace the kernel; run as root (sudo kerntop), or grant " + join(missing, " and ");
}

std::string lockdown_reason() {
  // The first file exists only where securityfs is mounted.
  const bool locked =
      read_file("/sys/kernel/security/lockdown").value_or("").find("[confidentiality]") !=
          std::string::npos ||
      read_file("/proc/cmdline").value_or("").find("lockdown=confidentiality") != std::string::npos;
  return locked ? "the kernel is in confidentiality lockdown, which forbids tracing; boot with "
                  "lockdown=integrity"
                : "";
}

}  // namespace kerntop
