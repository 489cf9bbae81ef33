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

void SubBuffer::load(std::string_view page) {
  constexpr size_t kHeader = 16;
  walked_before_ += std::exchange(walked_here_, 0);
  page_ = page.size() >= kHeader ? page : std::string_view();
  // The library only reads the page.
  if (!page_.empty()) kbuffer_load_subbuffer(walker_.get(), const_cast<char*>(page_.data()));
  follows_gap_ = !page_.empty() && kbuffer_missed_events(walker_.get()) != 0;
}

bool SubBuffer::next() {
  if (page_.empty()) return false;
  const auto* bytes =
      static_cast<const char*>(walked_here_ == 0 ? kbuffer_read_event(walker_.get(), &time_ns_)
                                                 : kbuffer_next_event(walker_.get(), &time_ns_));
  const auto size = static_cast<size_t>(kbuffer_event_size(walker_.get()));
  if (bytes == nullptr || size > page_.size() ||
      static_cast<size_t>(bytes - page_.data()) > page_.size() - size) {
    page_ = {};
    return false;
  }
  event_ = {bytes, size};
  ++walked_here_;
  return true;
}

int64_t SubBuffer::events_loaded() const {
  if (page_.empty()) return walked_before_ + walked_here_;
  SubBuffer again;
  again.load(page_);
  while (again.next()) {
  }
  return walked_before_ + again.walked_here_;
}

}  // namespace kerntop
