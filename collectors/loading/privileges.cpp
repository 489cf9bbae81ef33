#include "collectors/loading/privileges.hpp"

#include <linux/capability.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {

bool has_capability(int capability) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  if (syscall(SYS_capget, &header, sets.data()) != 0) return false;
  const auto bit = static_cast<unsigned>(capability);
  return (sets.at(bit / 32).effective >> (bit % 32) & 1U) != 0;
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
