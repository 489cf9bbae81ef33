#include "collectors/resources/concern.hpp"

namespace kerntop {

std::optional<Someone> someone(TaskTable& table, uint64_t process_key) {
  const std::optional<ThreadInfo> leader = table.by_key(table.current_key(process_key));
  return leader ? std::optional(Someone{leader->task, leader->watched}) : std::nullopt;
}

Concern::Concern(std::string_view type, uint64_t key, std::string subject)
    : label_{.key = mix(hash_text(type), key), .name = std::move(subject)} {
  set_text("type", type);
}

Concern& Concern::set(std::string field, FieldValue value) {
  label_.fields.push_back({std::move(field), std::move(value)});
  return *this;
}

void Concern::involve(const std::optional<Someone>& who, std::string_view its_role, Value amount,
                      std::string detail) {
  if (!who) return;
  Involved added{*who, its_role, std::max<Value>(amount, 1), std::move(detail)};
  // One that is watched decides whether the concern is told, so it is the last to go.
  const auto rank = [](const Involved& each) { return std::pair(each.who.watched, each.amount); };
  Involved* least = nullptr;
  size_t count = 0;
  for (Involved& each : involved_) {
    if (each.role != its_role) continue;
    ++count;
    if (least == nullptr || rank(each) < rank(*least)) least = &each;
  }
  if (count < kMostInRole) {
    involved_.push_back(std::move(added));
  } else if (least != nullptr && rank(added) > rank(*least)) {
    *least = std::move(added);
  }
}

bool Concern::involves_watched() const {
  return std::ranges::any_of(involved_, [](const Involved& each) { return each.who.watched; });
}

void Concern::add_to(SnapshotBuilder& into) const {
  const auto label = std::make_shared<const Label>(label_);
  into.add({}, {{"concern", label}}, {{"amount", 1}});
  for (const Involved& each : involved_) {
    into.add(each.who.task,
             {{"concern", label},
              {"role", named_label(std::string(each.role))},
              {"detail", each.detail.empty() ? nullptr : named_label(each.detail)}},
             {{"amount", each.amount}});
  }
}

}  // namespace kerntop
