#pragma once

#include "collectors/tracefs/event_decoder.hpp"
#include "collectors/tracefs/sub_buffer.hpp"
#include "collectors/tracefs/trace_instance.hpp"

struct tracefs_cpu;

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
  // Has each of its events followed by an ftrace/kernel_stack.
  void record_stacks(TraceInstance& instance);
  // Starts every buffer, the newest first.
  void start();
  // Undoes what another tool has done to the buffers, and says what that was; empty if nothing.
  std::string restore();

  // Readable when a buffer is filling up.
  [[nodiscard]] int wake_fd() const { return epoll_.get(); }
  // Decodes every event up to that time, which must have passed.
  void drain(int64_t until_ns);
  // Events that restore() has found overwritten or taken since the last call.
  int64_t take_lost();

  static int64_t budgeted_bytes(int64_t cpus);

 private:
  static void release(tracefs_cpu* reader);

  struct Pipe {
    TraceInstance* instance;
    std::string directory;
    Fd fd;
    Owned<tracefs_cpu, release> reader;
    std::vector<char> page;
    SubBuffer events;
    bool pending = false;  // `events` stands on an event that has not been decoded
    bool polled = false;
    int64_t pages_read = 0;  // in the latest drain
    int64_t lost = 0;
    int64_t read_by_others = 0;
  };

  void open_pipes(TraceInstance& instance);
  void check_counts(Pipe& pipe);
  bool advance(Pipe& pipe);
  bool watch(const Pipe& pipe, int operation);

  Tracefs& tracefs_;
  EventDecoder& decoder_;
  int64_t buffer_bytes_;
  std::vector<std::unique_ptr<TraceInstance>> instances_;
  std::vector<Pipe> pipes_;  // closed before their instances are removed
  Fd epoll_;
  int64_t lost_ = 0;
  bool disturbed_ = false;
};

}  // namespace kerntop
