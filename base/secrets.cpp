#include "base/secrets.hpp"

#include <algorithm>
#include <utility>

#include "base/text.hpp"

namespace kerntop {
namespace {

constexpr std::string_view kMask = "***";
constexpr std::string_view kCutMark = "...";
constexpr std::string_view kLowerCase = "abcdefghijklmnopqrstuvwxyz";
constexpr std::string_view kUpperCase = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";
constexpr std::string_view kDigits = "0123456789";

// These lists have a space on either side of each word.
constexpr std::string_view kInterpreters = " python pypy node nodejs perl ruby php lua tclsh Rscript ";
constexpr std::string_view kShells = " sh bash dash zsh ksh ash ";
// Servers that put their role and state in place of their command line.
constexpr std::string_view kTitled = " postgres: nginx: sshd: sshd-session: php-fpm: gunicorn: ";
constexpr std::string_view kSubcommands =
    " agent backup beat build client controller daemon exec master proxy restore run scheduler serve server "
    "start worker ";
constexpr std::string_view kWordOptions = " -jar -cp -classpath -server -client ";
constexpr std::string_view kTellingOptions = " --name --namespace --port --queue --queues --role --type ";
constexpr std::string_view kTopFolders =
    " app bin boot data dev etc home lib lib64 media mnt nix opt proc root run sbin scratch snap srv sys tmp "
    "usr var ";
constexpr std::string_view kFileEndings =
    " .py .js .mjs .ts .jar .war .dll .sh .rb .pl .php .lua .conf .cfg .cnf .ini .json .toml .xml .yaml .yml "
    ".properties .log .sql ";

bool is_listed(std::string_view word, std::string_view list) {
  const size_t at = word.empty() ? std::string::npos : list.find(" " + std::string(word) + " ");
  return at != std::string::npos;
}

bool is_made_of(std::string_view word, std::initializer_list<std::string_view> sets) {
  return !word.empty() && std::ranges::all_of(word, [&](char letter) {
    return std::ranges::any_of(sets,
                               [&](std::string_view set) { return set.find(letter) != std::string::npos; });
  });
}

bool is_plain(std::string_view word) { return is_made_of(word, {kLowerCase, kUpperCase, kDigits, "._-/"}); }

bool is_file_name(std::string_view word) {
  if (!is_made_of(word, {kLowerCase, kUpperCase, kDigits, "._-/*"})) return false;
  if (word.starts_with("./") || word.starts_with("../")) return true;
  // A key in base64 may begin with a slash too, and so does the path of a webhook.
  const size_t slash = word.starts_with('/') ? word.find('/', 1) : std::string::npos;
  if (slash != std::string::npos && is_listed(word.substr(1, slash - 1), kTopFolders)) return true;
  return is_listed(word.substr(std::min(word.rfind('.'), word.size())), kFileEndings);
}

// People give files short names, or long ones of letters alone. A key is long, and has digits too.
std::string without_keys(std::string_view path) {
  constexpr size_t kShortestKey = 16;
  std::string shown;
  for (size_t at = 0; at < path.size();) {
    const size_t end = std::min(path.find_first_of("/.-_", at), path.size());
    const std::string_view part = path.substr(at, end - at);
    const bool is_key = part.size() >= kShortestKey && part.find_first_of(kDigits) != std::string::npos;
    shown.append(is_key ? kMask : part).append(path.substr(end, 1));
    at = end + 1;
  }
  return shown;
}

// Such as org.apache.kafka.Kafka.
bool is_java_class(std::string_view word) {
  const size_t dot = word.rfind('.');
  return dot != std::string::npos && is_made_of(word.substr(0, dot), {kLowerCase, kDigits, "._"}) &&
         is_made_of(word.substr(dot + 1, 1), {kUpperCase}) && is_plain(word);
}

// Then its value is masked, whatever that looks like.
bool announces_secret(std::string_view option) {
  const std::string name = upper(std::string(option));
  return name == "-P" ||
         std::ranges::any_of(
             std::initializer_list<const char*>{"PASS", "PW", "SECRET", "TOKEN", "KEY", "AUTH", "CRED"},
             [&](const char* part) { return name.find(part) != std::string::npos; });
}

std::string masked_value(std::string_view option, std::string_view value) {
  if (announces_secret(option)) return std::string(kMask);
  if (is_file_name(value) || (is_listed(option, kTellingOptions) && is_plain(value)))
    return without_keys(value);
  const size_t scheme = value.find("://");
  const bool is_url = scheme != std::string::npos && is_made_of(value.substr(0, scheme), {kLowerCase, "+:"});
  return std::string(value.substr(0, is_url ? scheme + 3 : 0)) + std::string(kMask);
}

// After one dash, all but the first letter may be a value, as in mysql -pSECRET.
bool is_option_name(std::string_view name, bool has_value) {
  if (name.starts_with("--")) return is_made_of(name, {kLowerCase, kUpperCase, kDigits, "._-"});
  if (name.size() <= 2 || is_listed(name, kWordOptions)) return true;
  if (name[1] == 'p' || name[1] == 'P') return false;
  if (!has_value) return name.size() == 3 && is_made_of(name.substr(1), {kLowerCase, kUpperCase});
  return name[1] == 'D' ? is_plain(name) : is_made_of(name, {kLowerCase, "._-"});
}

std::string masked_option(std::string_view word) {
  const size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  const bool has_value = equals != std::string::npos;
  if (!is_option_name(name, has_value)) return std::string(word.substr(0, 2)) + std::string(kMask);
  return std::string(name) + (has_value ? "=" + masked_value(name, word.substr(equals + 1)) : "");
}

// NAME=VALUE, but not a word of base64 with its padding.
bool is_assignment(std::string_view word) {
  const size_t equals = word.find('=');
  const std::string_view name = word.substr(0, equals);
  return equals != std::string::npos && word.find_first_not_of('=', equals) != std::string::npos &&
         (is_made_of(name, {kUpperCase, "_"}) || is_made_of(name, {kLowerCase, "._"}));
}

std::string masked_operand(std::string_view word) {
  if (!is_assignment(word)) return masked_value({}, word);
  const std::string_view name = word.substr(0, word.find('='));
  return std::string(name) + "=" + masked_value(name, word.substr(name.size() + 1));
}

// Masks the words after the program's name, one by one.
class Arguments {
 public:
  explicit Arguments(std::string_view path) : in_title_(is_listed(path, kTitled)) {
    program_ = path.substr(path.rfind('/') + 1);
    // As python3.11 is python.
    program_ = program_.substr(0, program_.find_last_not_of("0123456789.") + 1);
    awaits_script_ = is_listed(program_, kInterpreters) || is_listed(program_, kShells);
  }

  std::string next(std::string_view word) {
    const bool is_option = word.starts_with('-');
    std::string shown;
    if (std::exchange(secret_follows_, false)) {
      shown = kMask;
    } else if (is_option) {
      shown = masked_option(word);
    } else if (names_the_work(word)) {
      shown = word;
    } else {
      shown = option_.empty() ? masked_operand(word) : masked_value(option_, word);
    }
    const bool takes_value = is_option && shown == word && word.find('=') == std::string::npos;
    secret_follows_ = takes_value && announces_secret(word);
    option_ = takes_value ? word : "";
    in_title_ = in_title_ && !is_option;
    awaits_script_ = awaits_script_ && is_option;
    may_be_subcommand_ = !is_option && shown == word;
    return shown;
  }

 private:
  [[nodiscard]] bool names_the_work(std::string_view word) const {
    if (in_title_) return word.find('=') == std::string::npos && word.find("://") == std::string::npos;
    if (program_ == "java" && is_java_class(word)) return true;
    const bool script_is_next = option_.empty() || option_ == "-m" || option_ == "-u" ||
                                (option_ == "-c" && is_listed(program_, kShells));
    if (awaits_script_ && script_is_next) return is_plain(word) && without_keys(word) == word;
    return may_be_subcommand_ && is_listed(word, kSubcommands);
  }

  std::string_view program_;
  std::string_view option_;  // the last word, if the next may be its value
  bool in_title_;
  bool awaits_script_ = false;
  bool may_be_subcommand_ = true;
  bool secret_follows_ = false;
};

}  // namespace

std::string masked_command(std::string_view command) {
  const bool cut = command.ends_with(kCutMark);
  if (cut) command.remove_suffix(kCutMark.size());
  const std::vector<std::string> words = split(command, " \t\r\n");
  if (words.empty()) return {};
  // A program may have rewritten its own name too.
  const std::string& program = words[0];
  const bool is_name = program.find('=') == std::string::npos && program.find(':') >= program.size() - 1;
  std::vector<std::string> shown{is_name ? program : masked_operand(program)};
  Arguments arguments(program);
  for (size_t index = 1; index < words.size(); ++index) {
    std::string word = arguments.next(words[index]);
    if (word != kMask || shown.back() != kMask) shown.push_back(std::move(word));
  }
  return join(shown, " ") + std::string(cut ? kCutMark : "");
}

}  // namespace kerntop
