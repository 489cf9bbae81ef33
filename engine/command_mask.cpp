#include "engine/command_mask.hpp"

#include <algorithm>
#include <utility>

#include "base/secrets.hpp"

namespace kerntop {
namespace {

constexpr std::string_view kCommandField = "command";

}  // namespace

bool CommandMask::apply(std::vector<Field>& fields) const {
  const auto field = std::ranges::find(fields, kCommandField, &Field::name);
  auto* command = field != fields.end() ? std::get_if<std::string>(&field->value) : nullptr;
  if (command == nullptr) return false;
  if (wanted_ == CommandLines::none) {
    fields.erase(field);
    return true;
  }
  const std::string whole = std::exchange(*command, masked_command(*command));
  return whole != *command;
}

LabelPtr CommandMask::apply(const LabelPtr& label) {
  if (const auto known = current_.find(label); known != current_.end()) return known->second;
  if (auto known = earlier_.extract(label)) return current_.insert(std::move(known)).position->second;
  auto copy = std::make_shared<Label>(*label);
  return current_[label] = apply(copy->fields) ? copy : label;
}

SnapshotPtr CommandMask::apply(const SnapshotPtr& tab) {
  std::shared_ptr<Snapshot> copy;
  const auto changed = [&]() -> Snapshot& {
    return *(copy ? copy : copy = std::make_shared<Snapshot>(*tab));
  };
  for (size_t dimension = 0; dimension < tab->labels.size(); ++dimension) {
    // Threads are the most numerous labels by far, and have none.
    if (tab->spec->dimensions[dimension].id == kThread) continue;
    for (size_t index = 0; index < tab->labels[dimension].size(); ++index) {
      const LabelPtr& label = tab->labels[dimension][index];
      if (label->field<std::string>(kCommandField) == nullptr) continue;
      if (LabelPtr shown = apply(label); shown != label)
        changed().labels[dimension][index] = std::move(shown);
    }
  }
  for (size_t index = 0; index < tab->events.size(); ++index) {
    if (std::vector<Field> fields = tab->events[index].fields; apply(fields))
      changed().events[index].fields = std::move(fields);
  }
  return copy ? copy : tab;
}

FramePtr CommandMask::apply(const FramePtr& frame) {
  if (wanted_ == CommandLines::whole || !frame) return frame;
  earlier_ = std::exchange(current_, {});
  auto shown = std::make_shared<Frame>(*frame);
  for (SnapshotPtr& tab : shown->tabs) tab = apply(tab);
  return shown;
}

}  // namespace kerntop
