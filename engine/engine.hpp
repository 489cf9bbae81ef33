#pragma once

#include <list>

#include "engine/outlet.hpp"

namespace kerntop {

// The frame loop of every mode: it takes frames from one source, and hands each to every sink.
class Engine {
 public:
  // A write that has taken this long is told of, and at the end one that has taken this long is given up.
  static constexpr int64_t kTroubleAfterNs = 2 * kSecond;
  static constexpr int64_t kGiveUpAfterNs = 5 * kSecond;

  struct Settings {
    int64_t iterations = 0;  // frames that the first sink is to get; 0 for no limit
    // A file can wait for its slowest sink, so that no frames are merged. The kernel cannot.
    bool source_can_wait = false;
    // Readable once the user will not wait any longer, even for a reader that has merely paused.
    int hurry_fd = -1;
    // Readable once a source that can wait is to stop.
    int stop_fd = -1;
  };

  enum class OnFailure {
    end_the_run,
    go_on_without,
    try_again,
    // Tries again, but ends the run if the sink has never worked, or never can again.
    try_again_or_end,
  };

  struct Role {
    std::string name;  // such as "the recording in night.kt"
    OnFailure on_failure = OnFailure::end_the_run;
    bool may_pause = false;  // its reader is a person or a program, whose pauses are no fault
  };

  explicit Engine(const Settings& settings) : settings_(settings) {}

  // Throws Failure.
  void add_sink(std::shared_ptr<Sink> sink, Role role);
  // Runs the source to its end, and waits for the sinks. Then throws what the source or a sink threw, or a
  // Failure that says what could not be written.
  void run(const std::function<void(const TakeFrame&)>& source);

  // For the source to call as it runs.
  void set_progress(std::string progress);
  void add_warning(std::string warning);

 private:
  struct Branch {
    Role role;
    Outlet outlet;

    Branch(std::shared_ptr<Sink> sink, Role its_role, std::shared_ptr<Wakeup> changed);
    [[nodiscard]] bool ends_the_run() const;
    [[nodiscard]] int64_t blocked_ns() const;
    [[nodiscard]] std::string trouble() const;
  };

  bool take(const FramePtr& frame);
  void publish_status();
  void await_sinks();
  void throw_sinks_failures() const;

  Settings settings_;
  std::shared_ptr<Wakeup> changed_ = std::make_shared<Wakeup>();
  std::list<Branch> branches_;
  int64_t frames_ = 0;
  std::string progress_;
  std::vector<std::string> warnings_;
  RunStatus published_;
};

}  // namespace kerntop
