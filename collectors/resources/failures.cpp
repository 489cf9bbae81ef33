#include "collectors/resources/failures.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>

namespace kerntop {
namespace {

constexpr Value kLeastFailures = 3;

// Programs that scripts and builds run for their verdict, so that to fail is a part of their work.
// clang-format off
constexpr std::array<std::string_view, 96> kTools{
    "[", "ar", "as", "awk", "c++", "cargo", "cat", "cc", "cc1", "cc1plus", "clang", "clang++", "cmake", "cmp", "collect2",
    "conftest", "cp", "curl", "diff", "dig", "docker", "dpkg", "dpkg-query", "egrep", "env", "expr", "false", "fgrep", "find",
    "findmnt", "flock", "fuser", "g++", "gawk", "gcc", "getent", "git", "go", "grep", "head", "host", "id", "ip", "ip6tables",
    "iptables", "jq", "kill", "killall", "kubectl", "ld", "ld.bfd", "ld.gold", "ld.lld", "ln", "ls", "lsof", "make", "mawk",
    "mkdir", "modprobe", "mountpoint", "mv", "mysqladmin", "nc", "ncat", "nft", "ninja", "nslookup", "pg_isready", "pgrep",
    "pidof", "ping", "pkg-config", "pkgconf", "pkill", "ps", "readlink", "redis-cli", "rg", "rm", "rmdir", "rustc", "sed",
    "sleep", "ss", "ssh", "stat", "stty", "systemctl", "tail", "test", "timeout", "tty", "wget", "which", "xargs"};
// clang-format on
constexpr std::array<std::string_view, 6> kShells{"sh", "bash", "dash", "ash", "ksh", "zsh"};

bool is_listed(const auto& names, std::string_view name) {
  return std::ranges::find(names, name) != names.end();
}

}  // namespace

void Failures::add(int64_t time_ns, Value exits, Value failures, Ending latest) {
  constexpr size_t kMostBatches = 64;
  in_a_row_ = failures == exits ? in_a_row_ + failures : 0;
  if (failures == 0) return;
  const bool did_crash = crashed();
  latest_ = latest;
  if (crashed() != did_crash) batches_.clear();
  batches_.push_back({time_ns, failures});
  if (batches_.size() <= kMostBatches) return;
  batches_[0].failures += batches_[1].failures;
  batches_.erase(batches_.begin() + 1);
}

void Failures::forget_before(int64_t time_ns) {
  while (!batches_.empty() && batches_.front().time_ns < time_ns) batches_.pop_front();
  if (batches_.empty()) in_a_row_ = 0;
}

Value Failures::count() const {
  Value sum = 0;
  for (const Batch& batch : batches_) sum += batch.failures;
  return sum;
}

bool Failures::crashed() const {
  constexpr std::array kFaults{SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE, SIGSYS, SIGTRAP};
  return WIFSIGNALED(latest_.status) &&
         std::ranges::find(kFaults, WTERMSIG(latest_.status)) != kFaults.end() && name_ != "conftest";
}

bool Failures::status_is_an_answer() const {
  if (is_listed(kTools, name_) || name_.find("-linux-") != std::string::npos) return true;
  // Any other signal is how a program is asked to end, or learns that its reader has.
  if (WIFSIGNALED(latest_.status)) return WTERMSIG(latest_.status) != SIGKILL || latest_.only_forked;
  // A shell passes on the verdict of its last command, and so does each subshell of a script.
  const bool in_shell = is_listed(kShells, name_) || latest_.only_forked;
  return in_shell && (WEXITSTATUS(latest_.status) == 1 || WEXITSTATUS(latest_.status) > 128);
}

bool Failures::loops(int64_t now_ns) const {
  // It has stopped when the next failure is this many of its usual pauses late.
  constexpr int64_t kLatePauses = 3;
  constexpr int64_t kLeastLateNs = 10 * kSecond;
  if (count() < kLeastFailures) return false;
  const int64_t pause_ns = (last_ns() - first_ns()) / (count() - 1);
  if (now_ns - last_ns() > std::max(kLeastLateNs, kLatePauses * pause_ns)) return false;
  return crashed() || (in_a_row_ >= kLeastFailures && !status_is_an_answer());
}

}  // namespace kerntop
