#pragma once

#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "base/handles.hpp"
#include "engine/sink.hpp"
#include "model/totals.hpp"

namespace kerntop {

// Runs a sink on a thread of its own. Frames that it has no time for are merged, so that it holds up nobody,
// loses nothing, and takes bounded memory.
class Outlet {
 public:
  static constexpr size_t kMostWaiting = 8;

  // Whether a sink that has thrown is given the next frame all the same. None is if its output is closed or
  // broken.
  enum class Retries { never, once_it_has_worked, always };

  // `changed` is signalled
  // whenever it has taken a frame, failed or finished. Throws Failure.
  Outlet(std::shared_ptr<Sink> sink, Retries retries, std::shared_ptr<Wakeup> changed);
  Outlet(const Outlet&) = delete;
  Outlet& operator=(const Outlet&) = delete;
  // Waits for the thread, unless the sink is blocked: then it is left behind.
  ~Outlet();

  // Returns false if the frame was merged into an earlier one.
  bool add(const FramePtr& frame);
  void show(const RunStatus& status);
  // The sink finishes once it has had every frame.
  void close();

  [[nodiscard]] bool has_room() const;
  [[nodiscard]] bool done() const;
  // What the sink threw for its latest frame, or null.
  [[nodiscard]] std::exception_ptr failure() const;
  // The intervals of the frames that the sink has yet to be through with.
  [[nodiscard]] int64_t behind_ns() const;
  [[nodiscard]] const Sink& sink() const { return *shared_->sink; }

 private:
  struct Shared {
    std::shared_ptr<Sink> sink;
    Retries retries = Retries::never;
    std::shared_ptr<Wakeup> changed;
    Wakeup wakeup;

    std::mutex mutex;  // for the rest; never held while the sink runs
    std::deque<FramePtr> waiting;
    Totals merged;  // of the frames after those
    std::optional<RunStatus> status;
    int64_t behind_ns = 0;
    std::exception_ptr failure;
    bool closed = false;
    bool done = false;
  };

  static void run(Shared& shared);
  // Returns whether there is more to come.
  static bool take_turn(Shared& shared);

  std::shared_ptr<Shared> shared_;
  std::thread thread_;
};

}  // namespace kerntop
