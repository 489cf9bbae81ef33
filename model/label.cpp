#include "model/label.hpp"

#include <fmt/core.h>

#include "base/flat_map.hpp"

namespace kerntop {
namespace {

// Small keys cannot be reached by naming a task or a file "[other]".
enum ReservedKey : uint64_t { kNoneKey, kOtherKey, kUnknownKey };

}  // namespace

LabelPtr keyed_label(uint64_t key, std::string name, std::vector<Field> fields) {
  auto label = std::make_shared<Label>();
  label->key = key;
  label->name = std::move(name);
  label->fields = std::move(fields);
  return label;
}

LabelPtr named_label(std::string name, std::vector<Field> fields) {
  const uint64_t key = mix(hash_text(name), 0);
  return keyed_label(key, std::move(name), std::move(fields));
}

const LabelPtr& none_label() {
  static const LabelPtr label = keyed_label(kNoneKey, "[none]", {});
  return label;
}

const LabelPtr& other_label() {
  static const LabelPtr label = keyed_label(kOtherKey, "[other]", {});
  return label;
}

const LabelPtr& unknown_label() {
  static const LabelPtr label = keyed_label(kUnknownKey, "[unknown]", {});
  return label;
}

bool is_named(const Label& label) { return label.key > kUnknownKey; }

std::string holder_caption(const Label& holder) {
  return fmt::format("{} {}{}", holder.name, holder.tid, holder.flag("certain") ? "" : " (a guess)");
}

std::string shorten_path(const std::string& path, size_t max_depth) {
  size_t slash = path.size();
  for (size_t depth = 0; depth < max_depth; ++depth) {
    slash = slash == 0 ? std::string::npos : path.rfind('/', slash - 1);
    if (slash == 0 || slash == std::string::npos) return path;
  }
  return max_depth == 0 ? path : "..." + path.substr(slash);
}

std::string caption(const Label& label, size_t max_depth) {
  const auto* backing = label.field<std::string>("backing");
  std::string text = backing != nullptr ? shorten_path(label.name, max_depth) : label.name;
  if (const auto* alias = label.field<std::string>("alias")) text = fmt::format("{} ({})", *alias, text);
  if (label.pid != 0) text += fmt::format(" {}", label.tid != 0 ? label.tid : label.pid);
  if (const auto* state = label.field<std::string>("task_state")) text += fmt::format(" [{}]", *state);
  if (const auto* type = label.field<std::string>("type")) text += fmt::format(" ({})", *type);
  if (backing != nullptr && *backing == "shmem" && !text.starts_with("[shmem]")) text += " (shmem)";
  if (label.exited) text += " (exited)";
  if (label.flag("outside")) text += " (outside)";
  if (label.flag("deleted")) text += " (deleted)";
  if (label.flag("deadlock")) text += " (DEADLOCK)";
  const bool* certain = label.field<bool>("certain");
  if (certain != nullptr && !*certain && label.key != kUnknownKey) text += " (a guess)";
  return text;
}

}  // namespace kerntop
