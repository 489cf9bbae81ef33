#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace kerntop {

// Something could not be done. The message says what, why and, where there is one, the remedy.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The command line asks for something that makes no sense.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

template <typename Error = Failure, typename... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

// The errno in words. Where a limit is the cause, it names the limit and the remedy.
std::string error_text(int error);
// The same for any exception, such as std::bad_alloc.
std::string error_text(const std::exception& error);

}  // namespace kerntop
