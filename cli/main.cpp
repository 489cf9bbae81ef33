#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>

#include "base/destination.hpp"
#include "base/failure.hpp"
#include "base/patience.hpp"
#include "cli/cgroup_name.hpp"
#include "cli/family.hpp"
#include "cli/home.hpp"
#include "cli/modes.hpp"
#include "cli/option_table.hpp"
#include "cli/process.hpp"
#include "cli/user_name.hpp"
#include "collectors/userspace/helper/helper_main.hpp"

namespace kerntop {
namespace {

// These modes have nothing else to do, so they wait for their files, but not without a word.
void tell_of_hung_files(const Options& options) {
  if (options.input.empty() && options.mode != Mode::print && options.mode != Mode::stop) return;
  for (const std::string& path : {options.input, options.output}) {
    if (!path.empty() && look_at(path) == PathKind::hung)
      complain(fmt::format("waiting for {}, whose mount does not answer", path));
  }
}

// Those in a file are looked up once it is open, and a user there need not be known here.
void look_up_typed_names(Options& options) {
  constexpr int64_t kNameServicePatienceNs = 3 * kSecond;
  Filter& filter = options.capture.filter;
  const TypedUsers users = find_users(filter.user, kNameServicePatienceNs);
  filter.user = users.filter;
  if (!options.input.empty()) return;
  if (!users.trouble.empty()) throw Failure(users.trouble);
  filter.cgroup = live_cgroups(options.typed_cgroups);
  if (options.explains_by_name()) options.explained_pids = live_family_named(options.explained.value_or(""));
  // Other pids only say who else is watched.
  if (!filter.pids.empty()) add_distinct(filter.pids, options.explained_pids);
}

int run(const std::vector<std::string>& arguments) {
  std::optional<Options> options = parse_options(arguments);
  if (!options) return 0;
  tell_of_hung_files(*options);
  if (!options->batch) forget_hung_terminal_folders();
  look_up_typed_names(*options);
  switch (options->mode) {
    case Mode::check:
      return run_check(*options);
    case Mode::start:
      return start_background(*options);
    case Mode::print:
    case Mode::stop:
      return ask_background(*options);
    default:
      if (!options->input.empty()) return run_file(*options);
      return options->batch ? run_live_batch(*options) : run_live_tui(*options);
  }
}

int run_and_report(const std::vector<std::string>& arguments) {
  return report(outcome_of([&] {
    // Its first call opens a file, and later callers cannot all report a failure.
    monotonic_ns();
    return run(arguments);
  }));
}

// The usual 8 MiB for each thread would soon reach a limit on address space.
void use_small_stacks() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 512 << 10U);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
}

}  // namespace
}  // namespace kerntop

int main(int argc, char** argv) {
  if (const auto status = kerntop::run_helper_if_asked(argc, argv)) return *status;
  // A standard stream that was closed must not become one of kerntop's own files.
  for (int fd = 0; fd <= 2; ++fd) {
    if (fcntl(fd, F_GETFD) < 0) open("/", O_RDONLY);
  }
  // Memory that one thread frees should serve the others.
  mallopt(M_ARENA_MAX, 1);
  // Large tables go back to the kernel as they are freed. With less than this, each frame would fault its own
  // in.
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 2 << 20);
  kerntop::use_small_stacks();
  return kerntop::run_and_report({argv + 1, argv + argc});
}
