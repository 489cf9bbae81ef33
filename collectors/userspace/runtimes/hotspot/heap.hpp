#pragma once

#include "collectors/userspace/runtimes/hotspot/layout.hpp"

namespace kerntop::hotspot {

// Reads Java's objects and classes. The collector may move an object at any time, so each call can throw
// Failure, and what it gives counts only if a second look agrees.
class Heap {
 public:
  Heap(Memory& memory, const Layout& layout) : memory_(memory), layout_(layout) {}

  // The object of a handle that is kept at that address, or 0.
  uint64_t object_of_handle(uint64_t place);
  uint64_t class_of(uint64_t object);
  // Such as "java.util.HashMap".
  std::string class_name(uint64_t klass);
  // The text at that index of a constant pool.
  std::string constant(uint64_t pool, uint64_t index);

  // Where an object has the field that the class `declarer` gives it; 0 if it is not of that class.
  uint64_t field(uint64_t object, std::string_view declarer, std::string_view name);
  // The object that is referred to at that address, or 0.
  uint64_t reference(uint64_t place);
  std::string string(uint64_t object);

 private:
  std::string symbol(uint64_t address);
  uint64_t declared_offset(uint64_t klass, std::string_view name);

  Memory& memory_;
  const Layout& layout_;
  std::map<std::pair<uint64_t, std::string_view>, uint64_t> offsets_;  // by the object's class
  std::map<uint64_t, std::string> class_names_;
};

}  // namespace kerntop::hotspot
