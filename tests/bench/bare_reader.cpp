// The least that any reader on libtracefs and libtraceevent does: it takes the pages of CPU 0 and steps over
// their events.   bare_reader PID SYSTEM:EVENT...   It runs until SIGINT, and fails if it has lost any.
#include <fmt/core.h>

#include <csignal>

#include "collectors/tracefs/libtracefs.hpp"
#include "tests/guest/workload_support.hpp"

extern "C" {
#include <kbuffer.h>
}

namespace {

volatile sig_atomic_t interrupted = 0;

// False if events were lost.
bool read_until_interrupted(tracefs_instance* instance) {
  tracefs_cpu* pipe = tracefs_cpu_open(instance, 0, true);
  workload::must(pipe != nullptr ? 0 : -1);
  std::vector<char> page(static_cast<size_t>(tracefs_cpu_read_size(pipe)));
  kbuffer* walker = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
  bool whole = true;
  for (; interrupted == 0; workload::pause_for(0.005)) {
    while (tracefs_cpu_read(pipe, page.data(), true) > 0) {
      kbuffer_load_subbuffer(walker, page.data());
      whole = whole && kbuffer_missed_events(walker) == 0;
      for (unsigned long long time_ns = 0; kbuffer_next_event(walker, &time_ns) != nullptr;) {
      }
      // It has caught up. To go on would be to chase the writer, a few events at a time.
      if (kbuffer_subbuffer_size(walker) < std::ssize(page) / 2) break;
    }
  }
  kbuffer_free(walker);
  tracefs_cpu_close(pipe);
  return whole;
}

}  // namespace

int main(int argc, char** argv) {
  using workload::must;
  signal(SIGINT, [](int /*number*/) { interrupted = 1; });
  tracefs_instance* instance = tracefs_instance_create(fmt::format("bench-{}", argv[1]).c_str());
  must(instance != nullptr ? tracefs_instance_set_buffer_size(instance, 32768, 0) : -1);
  must(tracefs_instance_file_write(instance, "set_event_pid", argv[1]));
  for (int index = 2; index < argc; ++index)
    must(tracefs_instance_file_append(instance, "set_event", argv[index]));
  const bool whole = read_until_interrupted(instance);
  tracefs_instance_destroy(instance);
  tracefs_instance_free(instance);
  return whole ? 0 : 1;
}
