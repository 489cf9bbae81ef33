#include "collectors/userspace/runtimes/hotspot/heap.hpp"

#include "collectors/userspace/runtimes/program_text.hpp"

namespace kerntop::hotspot {
namespace {

constexpr uint32_t kLongestText = 200;
constexpr uint64_t kArrayData = 4;  // in the JVM's own arrays of bytes and of shorts

// One to five bytes, each stored one higher than it is. One below 191 is the last, and each counts for 64
// times the one before.
uint64_t take_packed(ByteReader& in) {
  constexpr uint64_t kFirstToGoOn = 191;
  uint64_t number = 0;
  for (unsigned index = 0; index < 5; ++index) {
    const uint64_t digit = in.fixed(1) - 1;
    number += digit << (6 * index);
    if (digit < kFirstToGoOn) break;
  }
  return number;
}

struct DeclaredField {
  uint64_t name;
  uint64_t offset;
};

// From Java 21 on.
std::vector<DeclaredField> fields_in_stream(std::string_view stream) {
  enum : uint64_t { kInitialized = 1, kGeneric = 4, kContended = 16 };
  ByteReader in(stream);
  std::vector<DeclaredField> fields(std::min<uint64_t>(take_packed(in), in.left()));
  take_packed(in);  // the number of those that the JVM adds, which follow
  for (DeclaredField& field : fields) {
    field.name = take_packed(in);
    take_packed(in);  // its signature
    field.offset = take_packed(in);
    take_packed(in);  // its access
    const uint64_t flags = take_packed(in);
    for (const uint64_t extra : {kInitialized, kGeneric, kContended}) {
      if ((flags & extra) != 0) take_packed(in);
    }
  }
  return fields;
}

std::vector<DeclaredField> fields_in_table(std::string_view table) {
  struct Entry {
    uint16_t access, name, signature, initial_value;
    uint32_t tagged_offset;
  };
  std::vector<DeclaredField> fields;
  for (ByteReader in(table); in.left() >= sizeof(Entry);) {
    const auto entry = in.native<Entry>();
    fields.push_back({entry.name, entry.tagged_offset >> 2U});
  }
  return fields;
}

}  // namespace

uint64_t Heap::object_of_handle(uint64_t place) {
  if (layout_.moves_unseen != 0) fail("ZGC's references cannot be followed");
  const uint64_t slot = memory_.get(place);
  return slot != 0 ? memory_.get(slot) : 0;
}

uint64_t Heap::class_of(uint64_t object) {
  constexpr unsigned kClassInMark = 42;
  constexpr uint64_t kAfterMark = 8;
  if (layout_.narrow_classes == 0) return memory_.get(object + kAfterMark);
  const uint64_t narrow = layout_.compact_headers != 0 ? memory_.get(object) >> kClassInMark
                                                       : memory_.get<uint32_t>(object + kAfterMark);
  return layout_.class_base + (narrow << (layout_.class_shift % 64));
}

std::string Heap::symbol(uint64_t address) {
  constexpr uint64_t kLength = 4;
  constexpr uint64_t kBody = 6;
  return memory_.read_all(address + kBody,
                          std::min<uint32_t>(memory_.get<uint16_t>(address + kLength), kLongestText));
}

std::string Heap::class_name(uint64_t klass) {
  if (const auto known = class_names_.find(klass); known != class_names_.end()) return known->second;
  std::string name = symbol(memory_.get(klass + layout_.class_name));
  std::ranges::replace(name, '/', '.');
  return class_names_[klass] = name;
}

std::string Heap::constant(uint64_t pool, uint64_t index) {
  return symbol(memory_.get(pool + layout_.constants_bytes + index * sizeof(uint64_t)));
}

uint64_t Heap::declared_offset(uint64_t klass, std::string_view name) {
  constexpr uint32_t kMostBytes = 8192;
  constexpr uint32_t kTableEntryBytes = 12;
  const bool is_stream = layout_.class_field_stream != 0;
  const uint64_t array = memory_.get(klass + (is_stream ? layout_.class_field_stream : layout_.class_fields));
  const uint32_t size = is_stream
                            ? memory_.get<uint32_t>(array)
                            : memory_.get<uint16_t>(klass + layout_.class_field_count) * kTableEntryBytes;
  const std::string bytes = memory_.read_all(array + kArrayData, std::min(size, kMostBytes));
  const uint64_t pool = memory_.get(klass + layout_.class_constants);
  for (const DeclaredField& each : is_stream ? fields_in_stream(bytes) : fields_in_table(bytes)) {
    if (constant(pool, each.name) == name) return each.offset;
  }
  return 0;
}

uint64_t Heap::field(uint64_t object, std::string_view declarer, std::string_view name) {
  constexpr int kDeepest = 32;
  const uint64_t own_class = class_of(object);
  auto known = offsets_.find({own_class, name});
  if (known == offsets_.end()) {
    uint64_t klass = own_class;
    for (int depth = 0; klass != 0 && class_name(klass) != declarer; ++depth)
      klass = depth < kDeepest ? memory_.get(klass + layout_.class_super) : 0;
    known = offsets_.emplace(std::pair(own_class, name), klass != 0 ? declared_offset(klass, name) : 0).first;
  }
  return known->second != 0 ? object + known->second : 0;
}

uint64_t Heap::reference(uint64_t place) {
  if (layout_.narrow_oops == 0) return memory_.get(place);
  const uint64_t narrow = memory_.get<uint32_t>(place);
  return narrow != 0 ? layout_.oop_base + (narrow << (layout_.oop_shift % 64)) : 0;
}

std::string Heap::string(uint64_t object) {
  const uint64_t bytes = reference(field(object, "java.lang.String", "value"));
  const size_t width = memory_.get<uint8_t>(field(object, "java.lang.String", "coder")) != 0 ? 2 : 1;
  if (class_name(class_of(bytes)) != "[B") fail("a string has moved");
  const uint64_t length = bytes + (layout_.compact_headers != 0 ? 8 : layout_.narrow_classes != 0 ? 12 : 16);
  // Until Java 23, an array's elements began at a multiple of eight.
  const uint64_t data =
      layout_.version < 23 ? (length + sizeof(uint32_t) + 7) & ~uint64_t{7} : length + sizeof(uint32_t);
  return utf8_of(memory_.read_all(data, std::min(memory_.get<uint32_t>(length), kLongestText)), width);
}

}  // namespace kerntop::hotspot
