#include "base/thread.hpp"

#include <sys/resource.h>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

// Names the nearest cgroup above this process that is at its pids.max, if there is one.
std::string full_pids_cgroup() {
  for (const std::string& line : split(read_file("/proc/self/cgroup").value_or(""), "\n")) {
    const bool v1 = line.find(":pids:") != std::string::npos;
    if (!v1 && !line.starts_with("0::")) continue;
    const std::string root = v1 ? "/sys/fs/cgroup/pids" : "/sys/fs/cgroup";
    for (std::string path = line.substr(std::min(line.find('/'), line.size())); !path.empty();
         path.resize(path.rfind('/'))) {
      const auto number = [&](const char* file) {
        return number_after(read_file(root + path + file).value_or(""), "");
      };
      // Another thread may have ended since the refusal, which the cgroup counts.
      const bool refused = number_after(read_file(root + path + "/pids.events").value_or(""), "max") > 0;
      if (const auto most = number("/pids.max"); most && (refused || number("/pids.current") >= most))
        return fmt::format("pids.max of cgroup {} is {}; raise it", path, *most);
    }
  }
  return {};
}

}  // namespace

std::string task_error_text(int error) {
  if (error != EAGAIN) return error_text(error);
  if (std::string cgroup = full_pids_cgroup(); !cgroup.empty()) return cgroup;
  if (rlimit space{}; getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
    return error_text(ENOMEM);
  return "a limit on tasks has been reached; see ulimit -u, kernel.threads-max and kernel.pid_max";
}

int64_t thread_cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * std::nano::den + time.tv_nsec;
}

std::thread start_thread(const std::string& name, std::function<void()> work) {
  try {
    return std::thread([title = ("kt-" + name).substr(0, 15), work = std::move(work)] {
      pthread_setname_np(pthread_self(), title.c_str());
      work();
    });
  } catch (const std::system_error& error) {
    fail("cannot start a thread: {}", task_error_text(error.code().value()));
  }
}

}  // namespace kerntop
