#include "collectors/stacks/kernel_names.hpp"

#include <fmt/core.h>
#include <linux/capability.h>
#include <sys/random.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "base/handles.hpp"
#include "base/units.hpp"
#include "collectors/loading/privileges.hpp"

namespace kerntop {
namespace {

bool is_plumbing(std::string_view function) {
  constexpr std::array<std::string_view, 30> kPrefixes{
      "bpf_prog_",        "bpf_trace_run", "bpf_trampoline", "__bpf_trace_", "__traceiter_",
      "trace_contention", "bpf_get_stack", "rwsem_",         "__mutex_",     "mutex_lock",
      "mutex_trylock",    "down_read",     "down_write",     "percpu_down_", "__percpu_down",
      "percpu_rwsem_",    "queued_",       "native_queued_", "__pv_queued_", "_raw_",
      "raw_spin_rq_lock", "__switch_to",   "rt_mutex_",      "__rt_mutex_",  "rwbase_",
      "__rwbase_",        "rtlock_",       "rt_spin_lock",   "rt_read_lock", "rt_write_lock"};
  return std::any_of(kPrefixes.begin(), kPrefixes.end(),
                     [&](auto prefix) { return function.starts_with(prefix); });
}

uint64_t random_salt() {
  uint64_t salt = 0;
  // This never waits for entropy, which early boot may lack.
  if (getrandom(&salt, sizeof salt, GRND_INSECURE) != sizeof salt)
    salt = static_cast<uint64_t>(monotonic_ns());
  return salt;
}

// A kernel that withholds its addresses gives 0 for all, while few are really 0.
bool addresses_are_hidden() {
  constexpr int kEnoughLines = 64;
  std::ifstream kallsyms = open_text("/proc/kallsyms");
  std::string line;
  for (int count = 0; count < kEnoughLines && std::getline(kallsyms, line); ++count) {
    if (line.find_first_not_of('0') < line.find(' ')) return false;
  }
  return true;
}

}  // namespace

KernelNames::KernelNames() : hidden_(addresses_are_hidden()), salt_(random_salt()) {}

// They count as read in the far future, so they never go stale.
KernelNames::KernelNames(std::istream& kallsyms)
    : hidden_(false), symbols_(kallsyms), loaded_ns_(INT64_MAX), salt_(0) {}

// Reading them takes a tenth of a second, which a calm machine is spared.
const Symbols& KernelNames::symbols() {
  if (symbols_) return *symbols_;
  hotplug_count_ = hotplug_count();
  std::ifstream kallsyms = open_text("/proc/kallsyms");
  symbols_.emplace(kallsyms);
  loaded_ns_ = monotonic_ns();
  return *symbols_;
}

// For an address outside the core kernel, whose module may have come since the symbols were read.
void KernelNames::reload_if_stale() {
  const int64_t now = monotonic_ns();
  if (hidden_ || now - checked_ns_ < 100 * kMillisecond || now - loaded_ns_ < 5 * kSecond) return;
  checked_ns_ = now;
  if (hotplug_count() != hotplug_count_) symbols_.reset();
}

std::string KernelNames::caveat() {
  const std::lock_guard lock(mutex_);
  if (!hidden_) return {};
  const bool restricted = read_file("/proc/sys/kernel/kptr_restrict") == "2\n";
  if (restricted)
    return "no kernel symbols, and addresses are scrambled, because kernel.kptr_restrict is 2 (1 would show "
           "them to root)";
  if (!has_capability(CAP_SYSLOG))
    return "no kernel symbols, and addresses are scrambled, without CAP_SYSLOG";
  return "no kernel symbols, because /proc/kallsyms gives none";
}

// Where the kernel hides its addresses, so does kerntop.
std::string KernelNames::address_text(uint64_t address) const {
  return fmt::format("{:#x}", hidden_ ? mix(salt_, address) >> 16U : address);
}

LabelPtr& KernelNames::cached(uint64_t key) {
  constexpr size_t kMostCached = 8192;
  if (cache_.size() >= kMostCached) cache_.clear();
  return cache_[key];
}

const LabelPtr& KernelNames::type(uint32_t lock_type) {
  static const std::array<LabelPtr, 8> kTypes{unknown_label(),
                                              named_label("mutex"),
                                              named_label("rwsem"),
                                              named_label("rwlock"),
                                              named_label("spinlock"),
                                              named_label("rt_mutex"),
                                              named_label("percpu_rwsem"),
                                              named_label("semaphore")};
  return kTypes.at(lock_type < kTypes.size() ? lock_type : 0);
}

const LabelPtr& KernelNames::missing_stack() {
  static const LabelPtr label = named_label("[missing stack]", {{"frames", std::vector<std::string>()}});
  return label;
}

LabelPtr KernelNames::lock(const lock_identity& identity) {
  constexpr std::array kRoles{"",           "mmap_lock", "i_rwsem", "invalidate_lock", "i_mmap_rwsem",
                              "f_pos_lock", "rq_lock",   "siglock", "zone_lock"};
  const std::lock_guard lock(mutex_);
  const uint64_t key =
      mix(mix(mix(mix(salt_, identity.address), identity.type), identity.role), identity.detail);
  LabelPtr& label = cached(key);
  if (label) return label;

  const std::string address = address_text(identity.address);
  std::vector<Field> fields{{"address", address}, {"type", type(identity.type)->name}};
  std::string name;
  if (identity.role == ROLE_NONE || identity.role >= kRoles.size()) {
    name = symbols().variable(identity.address).value_or(address);
  } else {
    name = kRoles.at(identity.role);
    if (identity.role == ROLE_RUN_QUEUE) fields.push_back({"cpu", static_cast<int64_t>(identity.detail)});
    if (identity.role >= ROLE_INODE && identity.role <= ROLE_FILE_POSITION)
      fields.push_back({"inode", std::to_string(identity.detail)});
  }
  label = keyed_label(key, std::move(name), std::move(fields));
  return label;
}

LabelPtr KernelNames::named_lock(uint64_t address, const std::string& type, const std::string& name) {
  const std::lock_guard lock(mutex_);
  const uint64_t key = mix(mix(mix(salt_, address), hash_text(type)), hash_text(name));
  LabelPtr& label = cached(key);
  if (!label) label = keyed_label(key, name, {{"address", address_text(address)}, {"type", type}});
  return label;
}

std::vector<std::string> KernelNames::functions(const kernel_stack& frames) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const uint64_t address : frames.frames) {
    if (address == 0) break;
    if (!symbols().in_core_text(address - 1)) reload_if_stale();
    if (const auto function = symbols().function(address - 1)) names.emplace_back(*function);
  }
  return names;
}

std::vector<std::string> KernelNames::waiting_functions(std::span<const uint64_t> addresses) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  for (const uint64_t address : addresses) {
    if (symbols().in_waiting_code(address - 1))
      names.emplace_back(symbols().function(address - 1).value_or(""));
  }
  return names;
}

bool KernelNames::is_function(uint64_t address) {
  const std::lock_guard lock(mutex_);
  return hidden_ ? address >> 56U == 0xff : symbols().function(address).has_value();
}

LabelPtr KernelNames::stack(const kernel_stack& frames) {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names;
  std::vector<std::string> plumbing;
  bool past_hooks = false;
  for (const uint64_t address : frames.frames) {
    if (address == 0) break;
    // A frame is a return address, which may be just past the end of its function.
    const bool core = symbols().in_core_text(address - 1);
    // The innermost frames are kerntop's own programs, which are newer than its symbols.
    past_hooks = past_hooks || core;
    if (!core && past_hooks) reload_if_stale();
    const auto function = symbols().function(address - 1);
    const bool internal =
        function ? is_plumbing(*function) || symbols().in_waiting_code(address - 1) : !past_hooks;
    (names.empty() && internal && !hidden_ ? plumbing : names)
        .push_back(function ? std::string(*function) : address_text(address));
  }
  if (names.empty()) names = std::move(plumbing);
  if (names.empty()) return missing_stack();

  uint64_t key = 0;
  for (const std::string& name : names) key = mix(key, hash_text(name));
  LabelPtr& label = cached(key);
  if (!label) label = keyed_label(key, names[0], {{"frames", names}});
  return label;
}

}  // namespace kerntop
