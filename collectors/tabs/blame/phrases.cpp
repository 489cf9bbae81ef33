#include "collectors/tabs/blame/phrases.hpp"

#include <fmt/core.h>

namespace kerntop::phrase {
namespace {

std::string in_container(const Label& process, const std::string* container) {
  return container != nullptr ? fmt::format("{} ({})", caption(process), *container) : caption(process);
}

std::string limit_value(const std::string& limit, const Label& cgroup) {
  const auto amount = [&](const char* field, Unit unit) {
    const auto* value = cgroup.field<int64_t>(field);
    return value != nullptr ? format_value(unit, *value) : "";
  };
  if (limit == "memory.max") return amount("memory_limit_bytes", Unit::bytes);
  if (limit == "memory.high") return amount("memory_high_bytes", Unit::bytes);
  if (limit == "io.max") {
    const auto* text = cgroup.field<std::string>("io_limit");
    return text != nullptr ? *text : "";
  }
  const std::string quota = amount("cpu_quota_ns", Unit::nanoseconds);
  return quota.empty() ? "" : quota + " per " + amount("cpu_period_ns", Unit::nanoseconds);
}

}  // namespace

bool is_limit(const Guilt& guilt) {
  const std::string& name = guilt.culprit->name;
  return guilt.culprit->pid == 0 &&
         (name == "[cpu.max]" || name == "[memory.max]" || name == "[memory.high]" || name == "[io.max]");
}

std::string victim(const Verdict& verdict) {
  return in_container(*verdict.victim, is_named(*verdict.container) ? &verdict.container->name : nullptr);
}

std::string culprit(const Verdict& verdict, const Guilt& guilt) {
  const Label& label = *guilt.culprit;
  if (label.pid != 0 && label.pid == verdict.victim->pid) {
    if (verdict.cause->name == "disk") return "its own requests";
    return verdict.cause->name == "memory" ? "its own growth" : "its own threads";
  }
  if (is_limit(guilt)) {
    const std::string limit = label.name.substr(1, label.name.size() - 2);
    const std::string value = limit_value(limit, *guilt.cgroup);
    return limit + (value.empty() ? "" : " of " + value) +
           (is_named(*guilt.cgroup) ? " in cgroup " + guilt.cgroup->name : "");
  }
  if (label.pid == 0 && label.name == "[interrupts]") return "interrupts";
  if (label.pid == 0 && label.name == "[hypervisor]") return "the hypervisor";
  if (label.pid == 0 && label.name == "[dirty limit]") return "the limit on dirty pages";
  return in_container(label, label.field<std::string>("container"));
}

std::string activity(const Verdict& verdict, const Guilt& guilt) {
  const std::string& cause = verdict.cause->name;
  const std::string& wait = guilt.wait->name;
  if (cause == "cpu") return "waiting for a CPU";
  if (cause == "quota") return "throttled";
  const std::string device = is_named(*guilt.device) ? " on " + guilt.device->name : "";
  if (!is_named(*guilt.wait)) return cause == "other" ? "in D state" : "waiting for a " + cause + device;
  if (wait.starts_with("spinning")) return wait;
  if (wait == "major fault" || wait == "page read" || wait == "swap-in") return "in " + wait + "s" + device;
  // Neither a function's name nor a process of the kernel's is something to wait for.
  const bool within = (wait.find('_') != std::string::npos && wait.find(' ') == std::string::npos) ||
                      wait.ends_with("throttling") || wait.starts_with("memory");
  const bool counted = cause == "lock" || cause == "peer";
  const std::string article = !counted ? "" : wait.starts_with("un") ? "an " : "a ";
  return (within ? "in " : "waiting for " + article) + wait + device;
}

}  // namespace kerntop::phrase
