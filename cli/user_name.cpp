#include "cli/user_name.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/patience.hpp"
#include "base/text.hpp"
#include "collectors/tasks/host_names.hpp"

namespace kerntop {

TypedUsers find_users(const std::string& typed, int64_t patience_ns) {
  TypedUsers found;
  std::vector<std::string> users = split(typed, ",");
  for (const std::string& name : split(typed, ",")) {
    if (name.find_first_not_of("0123456789") == std::string::npos || is_local_user(name)) continue;
    const auto entry = output_within(patience_ns, {"/usr/bin/getent", "passwd", "--", name});
    const std::optional<int64_t> uid = uid_in_passwd_line(entry.value_or(""));
    if (!uid) {
      found.trouble =
          entry ? fmt::format("there is no user '{}'", name)
                : fmt::format("the name service does not say in time who '{}' is; give the uid", name);
    } else if (std::ranges::count(users, std::to_string(*uid)) == 0) {
      users.push_back(std::to_string(*uid));
    }
  }
  found.filter = join(users, ",");
  return found;
}

}  // namespace kerntop
