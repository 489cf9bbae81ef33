#pragma once

#include "model/label.hpp"
#include "model/spec.hpp"

namespace kerntop {

// Frames can have 100,000 rows, so they are written as they are walked, with no tree in between.
class JsonText {
 public:
  void reserve(size_t bytes) { text_.reserve(bytes); }
  void open(char bracket) {
    separate();
    text_ += bracket;
  }
  void close(char bracket) { text_ += bracket; }

  JsonText& key(std::string_view id) {
    separate();
    text_.append("\"").append(id).append("\":");
    return *this;
  }

  void operator()(std::monostate /*null*/) { literal("null"); }
  void operator()(bool value) { literal(value ? "true" : "false"); }
  void operator()(int64_t value) { literal(std::to_string(value)); }
  // All in ASCII, so that no name can act on a terminal.
  void operator()(const std::string& raw);
  template <typename Item>
  void operator()(const std::vector<Item>& items) {
    open('[');
    for (const Item& item : items) (*this)(item);
    close(']');
  }
  void measure(Value value) { value == kUnknown ? (*this)(std::monostate()) : (*this)(value); }
  void id(int32_t value) { measure(value == 0 ? kUnknown : value); }
  void fields(const std::vector<Field>& all) {
    for (const Field& field : all) std::visit(key(field.name), field.value);
  }

  std::string line() { return std::move(text_) + '\n'; }

 private:
  void separate() {
    if (!text_.empty() && text_.back() != '{' && text_.back() != '[' && text_.back() != ':') text_ += ',';
  }
  void literal(std::string_view value) {
    separate();
    text_ += value;
  }

  std::string text_;
};

}  // namespace kerntop
