#include "cli/residence.hpp"

#include <fcntl.h>
#include <link.h>
#include <linux/capability.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <span>

#include "collectors/loading/privileges.hpp"

namespace kerntop {
namespace {

constexpr int kNiceness = -15;

// Without the capability, allocations would begin to fail at the limit on locked memory.
void lock_pages_as_they_are_used() {
  if (has_capability(CAP_IPC_LOCK)) mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT);
}

// Code that has yet to run must not have to be read from a disk that may hang by then.
int read_in_code(dl_phdr_info* object, size_t /*size*/, void* /*context*/) {
  for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
    if (segment.p_type != PT_LOAD) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    mlock(reinterpret_cast<void*>(object->dlpi_addr + segment.p_vaddr), segment.p_memsz);
  }
  return 0;
}

}  // namespace

void settle_in(bool keep_priority) {
  if (!keep_priority && getpriority(PRIO_PROCESS, 0) > kNiceness) setpriority(PRIO_PROCESS, 0, kNiceness);
  // Each CPU takes several descriptors.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  dl_iterate_phdr(read_in_code, nullptr);
  lock_pages_as_they_are_used();
}

// The kernel takes no page back while it is locked.
void trim_heap() {
  if (has_capability(CAP_IPC_LOCK)) munlockall();
  malloc_trim(0);
  lock_pages_as_they_are_used();
}

FirstToBeKilled::FirstToBeKilled()
    : setting_(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)),
      before_(read_file("/proc/self/oom_score_adj").value_or("0")) {
  write_all(setting_.get(), "1000");
}

FirstToBeKilled::~FirstToBeKilled() { write_all(setting_.get(), before_); }

}  // namespace kerntop
