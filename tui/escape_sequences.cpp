#include "tui/escape_sequences.hpp"

#include <map>
#include <string>

#include "tui/screen.hpp"

namespace kerntop {
namespace {

using Next = std::function<std::optional<char32_t>()>;

// As xterm, rxvt, screen, PuTTY and the Linux console send them, without the Escape.
std::optional<char32_t> key_of(const std::u32string& sequence) {
  using namespace key;  // NOLINT(google-build-using-namespace)
  // clang-format off
  static const std::map<std::u32string, char32_t> known{
      {U"[H", kHome}, {U"OH", kHome}, {U"[1~", kHome}, {U"[7~", kHome},
      {U"[F", kEnd}, {U"OF", kEnd}, {U"[4~", kEnd}, {U"[8~", kEnd},
      {U"[A", kUp}, {U"OA", kUp}, {U"[B", kDown}, {U"OB", kDown},
      {U"[C", kRight}, {U"OC", kRight}, {U"[D", kLeft}, {U"OD", kLeft},
      {U"[5~", kPageUp}, {U"[6~", kPageDown}, {U"[Z", kBackTab}, {U"OM", kEnter},
      {U"OP", kF0 + 1}, {U"OQ", kF0 + 2}, {U"OR", kF0 + 3}, {U"OS", kF0 + 4},
      {U"[[A", kF0 + 1}, {U"[[B", kF0 + 2}, {U"[[C", kF0 + 3}, {U"[[D", kF0 + 4}, {U"[[E", kF0 + 5},
      {U"[11~", kF0 + 1}, {U"[12~", kF0 + 2}, {U"[13~", kF0 + 3}, {U"[14~", kF0 + 4}, {U"[15~", kF0 + 5},
      {U"[17~", kF0 + 6}, {U"[18~", kF0 + 7}, {U"[19~", kF0 + 8}, {U"[20~", kF0 + 9}, {U"[21~", kF0 + 10},
  };
  // clang-format on
  const auto found = known.find(sequence);
  return found != known.end() ? std::optional(found->second) : std::nullopt;
}

// A terminal's answer to a question, which ends in a bell or in Escape and a backslash.
void skip_string(const Next& next) {
  for (auto each = next(); each && *each != '\a'; each = next()) {
    if (*each != key::kEscape) continue;
    next();
    return;
  }
}

}  // namespace

std::optional<char32_t> read_escape_sequence(const Next& next) {
  std::optional<char32_t> lead = next();
  // Some terminals put a second Escape before a sequence for Alt.
  while (lead == key::kEscape) lead = next();
  if (!lead) return key::kEscape;
  if (std::u32string_view(U"]P_^X").find(*lead) != std::string::npos) skip_string(next);
  if (*lead != '[' && *lead != 'O') return std::nullopt;

  std::u32string sequence{*lead};
  for (auto each = next(); each; each = next()) {
    sequence += *each;
    if (*each >= '@' && sequence != U"[[") break;
  }
  // An old-style mouse report goes on for three characters.
  for (int left = sequence == U"[M" ? 3 : 0; left > 0; --left) next();
  return key_of(sequence);
}

}  // namespace kerntop
