#pragma once

#include <string>
#include <string_view>

namespace kerntop {

// A command line with *** for whatever could be a secret. Any word could be one, so a word stays only if it
// is known for something else: the program, its script, jar or class, a path, or an option's name. Masking
// the result again changes nothing.
std::string masked_command(std::string_view command);

}  // namespace kerntop
