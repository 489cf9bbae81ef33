#pragma once

#include <string>

// The reference text that is made from the tabs' specs, the options and the keys.
namespace kerntop::reference {

// The man page, with the table that follows each line `.\" generated: NAME` made anew.
std::string manual(const std::string& page);
// The schema, with all that it says of particular tabs made anew.
std::string schema(const std::string& json);
std::string bash_completion();
std::string zsh_completion();

}  // namespace kerntop::reference
