#include "collectors/tracefs/event_decoder.hpp"

#include "base/bytes.hpp"

namespace kerntop {
namespace {

// Every event begins with its id, flags, a preemption count and a tid.
constexpr size_t kCommonBytes = 8;
constexpr size_t kFlagsOffset = 2;
constexpr size_t kTidOffset = 4;
constexpr unsigned kInInterrupt = 0x08 | 0x10 | 0x40;  // hard, soft, NMI

constexpr uint64_t kGfpHighmem = 0x02;
constexpr uint64_t kGfpMovable = 0x08;

enum LruFlag : uint64_t { kAnonymous = 0x02, kSwapCache = 0x08, kSwapBacked = 0x10 };

// User memory is movable; whether it is page cache shows later. Of the rest, vmalloc takes high memory.
PageKind kind_of(uint64_t gfp_flags) {
  if ((gfp_flags & kGfpMovable) != 0) return PageKind::anon;
  return (gfp_flags & kGfpHighmem) != 0 ? PageKind::vmalloc : PageKind::kernel;
}

}  // namespace

uint16_t EventDecoder::id_of(std::string_view event) {
  return event.size() >= kCommonBytes ? load<uint16_t>(event.data()) : 0;
}

int32_t EventDecoder::tid_of(std::string_view event) {
  return event.size() >= kCommonBytes ? load<int32_t>(event.data() + kTidOffset) : 0;
}

bool EventDecoder::locate(Layout& layout, const EventFormat& format, std::initializer_list<const char*> names,
                          size_t required) {
  size_t index = 0;
  for (const char* name : names) {
    const auto field = std::find_if(format.fields.begin(), format.fields.end(),
                                    [&](const EventFormat::Field& each) { return each.name == name; });
    if (field != format.fields.end() && field->offset >= 0 && field->offset <= UINT16_MAX &&
        (field->size == 4 || field->size == 8)) {
      layout.slots.at(index) = {static_cast<uint16_t>(field->offset), static_cast<uint8_t>(field->size)};
      layout.least_bytes =
          std::max(layout.least_bytes, static_cast<size_t>(field->offset) + static_cast<size_t>(field->size));
    } else if (index < required) {
      return false;
    }
    ++index;
  }
  return true;
}

bool EventDecoder::plan_io(Layout& layout, const EventFormat& format) {
  for (size_t call = 0; call < kIoCalls.size(); ++call) {
    layout.call = static_cast<uint8_t>(call);
    if (format.name == fmt::format("sys_enter_{}", kIoCalls.at(call).name)) {
      layout.kind = Kind::call;
      return has_entries_.at(call) = locate(layout, format, {"count"}, 0);
    }
    if (format.name == fmt::format("sys_exit_{}", kIoCalls.at(call).name) &&
        locate(layout, format, {"ret"}, 1)) {
      layout.kind = Kind::call_return;
      return feeds_io_ = true;
    }
  }
  return false;
}

bool EventDecoder::plan_memory(Layout& layout, const EventFormat& format) {
  const auto is = [&](Kind kind, std::initializer_list<const char*> events,
                      std::initializer_list<const char*> fields) {
    layout.kind = kind;
    return std::find(events.begin(), events.end(), format.name) != events.end() &&
           locate(layout, format, fields, fields.size());
  };
  // mm_page_free_batched is left out, since mm_page_free fires for the same pages.
  if (is(Kind::allocate, {"mm_page_alloc"}, {"pfn", "order", "gfp_flags"})) return feeds_memory_ = true;
  if (is(Kind::free, {"mm_page_free"}, {"pfn", "order"})) return sees_frees_ = true;
  if (is(Kind::load_return, {"sys_exit_init_module", "sys_exit_finit_module"}, {}))
    return sees_load_returns_ = true;
  return is(Kind::cache_add, {"mm_filemap_add_to_page_cache"}, {"pfn"}) ||
         is(Kind::lru_add, {"mm_lru_insertion"}, {"pfn", "flags"}) ||
         is(Kind::load_call, {"sys_enter_init_module", "sys_enter_finit_module"}, {}) ||
         is(Kind::load, {"module_load"}, {"name"}) || is(Kind::module_put, {"module_put"}, {"name"});
}

bool EventDecoder::learn(const EventFormat& format) {
  Layout layout;
  if (format.id <= 0 || format.id > UINT16_MAX) return false;
  if (!(io_ != nullptr && plan_io(layout, format)) && !(memory_ != nullptr && plan_memory(layout, format)))
    return false;
  const auto id = static_cast<size_t>(format.id);
  layouts_.resize(std::max(layouts_.size(), id + 1));
  layouts_[id] = layout;
  return true;
}

uint64_t EventDecoder::read(std::string_view event, Slot slot) {
  const char* field = event.data() + slot.offset;
  return slot.size == 8 ? load<uint64_t>(field) : static_cast<uint64_t>(int64_t{load<int32_t>(field)});
}

// The field holds the text's length above its offset.
std::string EventDecoder::read_text(std::string_view event, Slot slot) {
  const auto place = static_cast<uint32_t>(read(event, slot));
  const std::string_view text = event.substr(std::min<size_t>(place & 0xffffU, event.size()), place >> 16U);
  return std::string(text.substr(0, text.find('\0')));
}

void EventDecoder::decode_memory(const Layout& layout, int64_t time_ns, std::string_view event, int32_t tid) {
  const auto field = [&](size_t index) { return read(event, layout.slots[index]); };
  switch (layout.kind) {
    case Kind::allocate: {
      const bool in_interrupt = (static_cast<unsigned char>(event[kFlagsOffset]) & kInInterrupt) != 0;
      return memory_->allocate(in_interrupt ? MemoryLedger::kInterrupt : tid, time_ns, field(0), field(1),
                               kind_of(field(2)));
    }
    case Kind::free:
      return memory_->free(field(0), field(1));
    case Kind::cache_add:
      return memory_->mark_as_file(field(0));
    case Kind::lru_add:
      // The only sign of shmem, which joins the page cache without a tracepoint.
      if ((field(1) & (kSwapBacked | kAnonymous | kSwapCache)) == kSwapBacked)
        memory_->mark_as_file(field(0));
      return;
    case Kind::load_call:
      return memory_->begin_load(tid, time_ns);
    case Kind::load:
      return memory_->name_load(tid, time_ns, read_text(event, layout.slots[0]));
    case Kind::module_put:
      if (!sees_load_returns_) memory_->end_load(tid, read_text(event, layout.slots[0]));
      return;
    default:
      return memory_->end_load(tid);
  }
}

bool EventDecoder::decode(int64_t time_ns, std::string_view event, std::optional<int32_t> tid) {
  const size_t id = id_of(event);
  if (id >= layouts_.size()) return false;
  const Layout& layout = layouts_[id];
  if (layout.kind == Kind::unused || event.size() < layout.least_bytes) return false;
  ++events_;
  const int32_t thread = tid.value_or(tid_of(event));
  if (layout.kind == Kind::call) {
    // A length with its top bit set is refused by the kernel, and asks for nothing.
    const Value requested = layout.slots[0].size != 0
                                ? std::max<Value>(static_cast<Value>(read(event, layout.slots[0])), 0)
                                : kUnknown;
    io_->enter(thread, time_ns, layout.call, requested);
  } else if (layout.kind == Kind::call_return) {
    io_->leave(thread, time_ns, layout.call, static_cast<int64_t>(read(event, layout.slots[0])),
               has_entries_[layout.call]);
  } else {
    decode_memory(layout, time_ns, event, thread);
  }
  return true;
}

void EventDecoder::gap() {
  if (io_ != nullptr) io_->forget_calls();
}

void EventDecoder::recheck_tasks() {
  if (io_ != nullptr) io_->recheck_tasks();
  if (memory_ != nullptr) memory_->recheck_tasks();
}

}  // namespace kerntop
