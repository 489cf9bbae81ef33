#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace kerntop {

// The order of the alternatives is part of the recording format.
using FieldValue =
    std::variant<std::monostate, bool, int64_t, std::string, std::vector<std::string>, std::vector<int64_t>>;

struct Field {
  std::string name;
  FieldValue value;
};

// Null unless there is such a field, of that type.
template <typename T>
const T* find_field(const std::vector<Field>& fields, std::string_view name) {
  for (const Field& each : fields) {
    if (each.name == name) return std::get_if<T>(&each.value);
  }
  return nullptr;
}

// One value of a dimension: a process, a file, a lock. Names are raw bytes from the system.
struct Label {
  // Identity within the dimension. A newer label with the same key replaces the older one.
  uint64_t key = 0;
  std::string name;
  // For tasks. Both are 0 outside kerntop's pid namespace, and `tid` is 0 for a process.
  int32_t pid = 0;
  int32_t tid = 0;
  bool exited = false;
  std::vector<Field> fields;

  template <typename T>
  [[nodiscard]] const T* field(std::string_view field_name) const {
    return find_field<T>(fields, field_name);
  }

  template <typename T>
  [[nodiscard]] const T& field_or_empty(std::string_view field_name) const {
    static const T empty{};
    const T* value = field<T>(field_name);
    return value != nullptr ? *value : empty;
  }
  [[nodiscard]] const std::string& text(std::string_view field_name) const {
    return field_or_empty<std::string>(field_name);
  }
  [[nodiscard]] const std::vector<std::string>& texts(std::string_view field_name) const {
    return field_or_empty<std::vector<std::string>>(field_name);
  }

  [[nodiscard]] bool flag(std::string_view field_name) const {
    const bool* value = field<bool>(field_name);
    return value != nullptr && *value;
  }
};

using LabelPtr = std::shared_ptr<const Label>;

// A label that is identified by its name.
LabelPtr named_label(std::string name, std::vector<Field> fields = {});
LabelPtr keyed_label(uint64_t key, std::string name, std::vector<Field> fields);

const LabelPtr& none_label();     // the fact has no value for the dimension
const LabelPtr& other_label();    // rows that found no room
const LabelPtr& unknown_label();  // a value exists, but could not be found out

// Whether it is none of those three.
bool is_named(const Label& label);

// The labels that place a fact on a task.
struct Task {
  LabelPtr process;
  LabelPtr comm;
  LabelPtr cgroup;
  LabelPtr thread;
  LabelPtr container;  // or systemd unit
  LabelPtr user;

  static Task all(const LabelPtr& label) { return {label, label, label, label, label, label}; }
};

// How a row reads to a person, such as "postgres 811" or "/tmp/log (deleted)". Still raw bytes.
// A `max_depth` above 0 keeps only that many components of a file's path.
std::string caption(const Label& label, size_t max_depth = 0);
// How a holder reads in a sentence, such as "backup 4410" or "backup 4410 (a guess)".
std::string holder_caption(const Label& holder);
std::string shorten_path(const std::string& path, size_t max_depth);

}  // namespace kerntop
