#pragma once

#include "collectors/tracefs/event_decoder.hpp"
#include "collectors/tracefs/sub_buffer.hpp"
#include "collectors/tracefs/tracefs.hpp"

namespace kerntop {

// Reads the per-CPU raw pipes of private tracefs instances, merged in time order, on one thread.
class RawPipes {
 public:
  // `buffer_bytes` is for each CPU; 0 shares a fixed budget among them.
  RawPipes(Tracefs& tracefs, EventDecoder& decoder, int64_t buffer_bytes);

  // A new buffer, paused and without events.
  TraceInstance& add_instance();
  // Records an event such as "kmem/mm_page_alloc". False if the kernel lacks it.
  bool enable(TraceInstance& instance, const std::string& event, const std::string& filter = {});

  // Readable when a buffer is filling up.
  [[nodiscard]] int wake_fd() const { return epoll_.get(); }
  // Decodes every event up to that time, which must have passed.
  void drain(int64_t until_ns);
  // Events that the kernel overwrote since the last call.
  int64_t take_lost();

  static int64_t budgeted_bytes(int64_t cpus);

 private:
  struct Pipe {
    TraceInstance* instance;
    std::string directory;
    Fd fd;
    std::vector<char> page;
    SubBuffer events;
    bool pending = false;  // `events` stands on an event that has not been decoded
    bool polled = false;
    bool had_gap = false;
    int64_t lost = 0;
  };

  bool advance(Pipe& pipe);

  Tracefs& tracefs_;
  EventDecoder& decoder_;
  int64_t buffer_bytes_;
  std::vector<std::unique_ptr<TraceInstance>> instances_;
  std::vector<Pipe> pipes_;  // closed before their instances are removed
  Fd epoll_;
};

}  // namespace kerntop
