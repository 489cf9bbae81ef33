#include "base/failure.hpp"

#include <sys/resource.h>

namespace kerntop {

std::string error_text(int error) {
  std::string text = std::generic_category().message(error);
  rlimit limit{};
  if (error == EMFILE && getrlimit(RLIMIT_NOFILE, &limit) == 0)
    text += fmt::format(" (the limit is {}; raise it with ulimit -n)", limit.rlim_cur);
  if (error == ENFILE) text += " (raise the limit fs.file-max)";
  if (error == ENOMEM && getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    text += fmt::format(" (the limit on address space is {} KiB; raise it with ulimit -v)",
                        limit.rlim_cur / 1024);
  return text;
}

std::string error_text(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? error_text(ENOMEM) : error.what();
}

}  // namespace kerntop
