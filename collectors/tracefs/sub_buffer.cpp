#include "collectors/tracefs/sub_buffer.hpp"

#include <bit>

extern "C" {
#include <kbuffer.h>
}

namespace kerntop {

SubBuffer::SubBuffer()
    : walker_(kbuffer_alloc(KBUFFER_LSIZE_8, std::endian::native == std::endian::big
                                                 ? KBUFFER_ENDIAN_BIG
                                                 : KBUFFER_ENDIAN_LITTLE)) {
  if (!walker_) throw std::bad_alloc();
}

void SubBuffer::release(kbuffer* walker) { kbuffer_free(walker); }

// The whole page is listed first. With the library's calls out of the decoding loop, the CPU overlaps the
// cache misses of several events there.
void SubBuffer::load(std::string_view page) {
  constexpr size_t kHeader = 16;
  entries_.clear();
  next_ = 0;
  follows_gap_ = false;
  if (page.size() < kHeader) return;
  kbuffer* walker = walker_.get();
  // The library only reads the page.
  kbuffer_load_subbuffer(walker, const_cast<char*>(page.data()));
  follows_gap_ = kbuffer_missed_events(walker) != 0;
  unsigned long long time_ns = 0;
  for (void* at = kbuffer_read_event(walker, &time_ns); at != nullptr;
       at = kbuffer_next_event(walker, &time_ns)) {
    const auto offset = static_cast<size_t>(static_cast<const char*>(at) - page.data());
    const auto size = static_cast<size_t>(kbuffer_event_size(walker));
    if (offset > page.size() || size > page.size() - offset) break;
    entries_.push_back({static_cast<int64_t>(time_ns), {page.data() + offset, size}});
  }
  loaded_ += static_cast<int64_t>(entries_.size());
}

}  // namespace kerntop
