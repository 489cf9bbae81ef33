#include "cli/home.hpp"

#include <cstdlib>

#include "base/failure.hpp"
#include "base/handles.hpp"
#include "base/patience.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

std::string variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

void forget_hung_terminal_folders() {
  const std::string type = variable("TERM");
  std::vector<std::string> folders = split(variable("TERMINFO") + ":" + variable("TERMINFO_DIRS"), ":");
  folders.push_back(variable("HOME") + "/.terminfo");
  const auto read_all = [&] {
    for (const std::string& folder : folders)
      read_file(fmt::format("{}/{}/{}", folder, type.substr(0, 1), type));
    return "";
  };
  if (within(kFilePatienceNs, read_all)) return;
  for (const char* name : {"HOME", "TERMINFO", "TERMINFO_DIRS"}) unsetenv(name);
}

}  // namespace kerntop
