#pragma once

#include <cstdint>
#include <string>

// What --user means. Tasks' users are named from /etc/passwd alone, so a user of a directory such as LDAP is
// known only by a uid.
namespace kerntop {

struct TypedUsers {
  std::string filter;   // the list as it was typed, with the uid of each name that /etc/passwd lacks
  std::string trouble;  // about a name whose uid was not found
};

// It asks getent(1) about such a name, and waits no longer than that.
TypedUsers find_users(const std::string& typed, int64_t patience_ns);

}  // namespace kerntop
