#include <fcntl.h>
#include <malloc.h>

#include "base/failure.hpp"
#include "cli/modes.hpp"
#include "cli/output.hpp"
#include "cli/process.hpp"
#include "collectors/userspace/helper_main.hpp"

namespace kerntop {
namespace {

int run(const std::vector<std::string>& arguments) {
  std::optional<Options> options = parse_options(arguments);
  if (!options) return 0;
  if (std::string& cgroup = options->capture.filter.cgroup; !cgroup.empty())
    cgroup = Cgroups().normalize(cgroup);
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
  try {
    return kerntop::run({argv + 1, argv + argc});
  } catch (const kerntop::OutputClosed&) {
    return 0;
  } catch (const kerntop::UsageError& error) {
    kerntop::complain(std::string(error.what()) + " (see kerntop --help)");
    return 2;
  } catch (const std::exception& error) {
    kerntop::complain(error.what());
    return 1;
  }
}
