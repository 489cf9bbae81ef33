#include "collectors/loading/load_log.hpp"

#include <bpf/libbpf.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdlib>

#include "base/handles.hpp"
#include "base/text.hpp"

namespace kerntop {
namespace {

thread_local std::string kept_log;
thread_local int kept_shortage = 0;

bool is_shortage(int error) { return error == ENOMEM || error == ENFILE || error == EMFILE; }

int keep_message(libbpf_print_level level, const char* format, va_list arguments) {
  if (is_shortage(errno)) kept_shortage = errno;
  // A verifier's log has its verdict at the end.
  constexpr size_t kKeptOfEach = 2048;
  static const bool debugging = getenv("KERNTOP_DEBUG") != nullptr;
  char* text = nullptr;
  if (level == LIBBPF_DEBUG || vasprintf(&text, format, arguments) < 0) return 0;
  const Owned<char, free> owner(text);
  const std::string_view message = text;
  if (debugging) fputs(text, stderr);
  kept_log += message.substr(message.size() - std::min(message.size(), kKeptOfEach));
  return 0;
}

// What lies between the two, in the first line that has them; `after` may be missing.
std::string_view between(std::string_view log, std::string_view before, std::string_view after) {
  const size_t at = log.find(before);
  if (at == std::string_view::npos) return {};
  const std::string_view line = log.substr(at + before.size(), log.find('\n', at) - at - before.size());
  return line.substr(0, line.find(after));
}

}  // namespace

void begin_load_log() {
  [[maybe_unused]] static const libbpf_print_fn_t earlier = libbpf_set_print(keep_message);
  kept_log.clear();
  kept_shortage = errno = 0;
}

int shortage_behind(int error) { return is_shortage(error) ? error : kept_shortage; }

const std::string& load_log() { return kept_log; }

std::string refusal_in(std::string_view log) {
  const std::string_view program = between(log, "prog '", "'");
  if (const std::string_view field =
          between(between(log, "failed to resolve CO-RE relocation", " ("), "] ", "\n");
      !field.empty())
    return fmt::format("this kernel lacks {}, which the BPF program {} reads", field, program);
  const size_t summary = log.rfind("\nprocessed ");
  if (summary == std::string_view::npos) return {};
  const std::vector<std::string> lines = split(log.substr(0, summary), "\n");
  return lines.empty()
             ? ""
             : fmt::format("the kernel's verifier refused the BPF program {}: {}", program, lines.back());
}

}  // namespace kerntop
