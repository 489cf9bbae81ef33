#include "collectors/resources/round.hpp"

#include "base/text.hpp"

namespace kerntop {
namespace {

// From this percentage on, it is nearly full, and worth a warning if its growth leaves under this time.
struct Urgency {
  Value percent;
  int64_t left_ns;
};
constexpr std::array kUrgencies{Urgency{90, 6 * 3600 * kSecond}, Urgency{80, 600 * kSecond}};
// Worth a note without any growth.
constexpr Value kHighPercent = 95;

bool reaches(const Fill& fill, Value percent) {
  return static_cast<double>(fill.used) * 100 >=
         static_cast<double>(fill.limit) * static_cast<double>(percent);
}

std::string_view state_of(const Fill& fill, bool refused, const std::optional<Growth>& growth) {
  if (fill.refusing || refused) return fill_state::kRefusing;
  if (fill.used >= fill.limit) return fill_state::kFull;
  for (const Urgency& urgency : kUrgencies) {
    if (growth && reaches(fill, urgency.percent) &&
        growth->time_for_ns(fill.limit - fill.used) < urgency.left_ns)
      return fill_state::kFilling;
  }
  return reaches(fill, kHighPercent) ? fill_state::kHigh : "";
}

}  // namespace

int32_t Round::pid_of(uint64_t process_key) const {
  const std::optional<Task> task = table.process(process_key);
  return task ? task->process->pid : 0;
}

Concern* Round::measure(const Fill& fill) {
  if (!fill.refusing && !is_near(fill.used, fill.limit)) return nullptr;
  const uint64_t key = mix(hash_text(fill.resource), fill.key);
  Trend& trend = fill_trends[key];
  trend.add(fill.time_ns != 0 ? fill.time_ns : census.time_ns, fill.used);
  const std::optional<Growth> growth = trend.growth();
  std::vector<const Refusal*> refused;
  for (const Refusal& refusal : refusals) {
    if (fill.explains && fill.explains(refusal)) refused.push_back(&refusal);
  }
  const std::string_view state = state_of(fill, !refused.empty(), growth);
  if (state.empty()) return nullptr;

  Concern& concern = raise(concern_type::kFill, key, fill.subject);
  concern.set_text("resource", fill.resource)
      .set_text("state", state)
      .set("used", fill.used)
      .set("limit", fill.limit);
  if (growth)
    concern.set("per_hour", growth->per_hour()).set("left_ns", growth->time_for_ns(fill.limit - fill.used));
  for (const Refusal* refusal : refused) concern.involve(refusal->who, role::kVictim, refusal->count);
  found_refusals = found_refusals || !refused.empty();
  // Coming to the very limit is news too.
  if (fill.explains) suspects.push_back(mix(key, reaches(fill, 99) ? 1 : 0));
  return &concern;
}

void Round::involve_users(Concern& concern,
                          const std::function<Value(const census_process&)>& amount_of) const {
  for (const census_process& process : census.processes) {
    if (const Value amount = amount_of(process); amount > 0)
      concern.involve(who(process.key), role::kUser, amount);
  }
}

Value number_in(const std::string& path, size_t place) {
  const std::vector<std::string> words = split(read_file(path).value_or(""), " \t\n");
  return place < words.size() ? number_after(words[place], "").value_or(0) : 0;
}

}  // namespace kerntop
