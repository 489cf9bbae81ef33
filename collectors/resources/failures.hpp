#pragma once

#include <deque>
#include <string>

#include "base/units.hpp"

namespace kerntop {

// How the processes of one name have ended under one starter, and whether that is worth telling.
class Failures {
 public:
  // How long a failure is remembered. A unit's restarts back off to about this.
  static constexpr int64_t kRememberedNs = 600 * kSecond;

  struct Ending {
    int status = 0;            // as wait(2) gives it
    bool only_forked = false;  // it never called exec
  };

  explicit Failures(std::string name = {}) : name_(std::move(name)) {}

  // `latest` is the last of the failures, if there were any.
  void add(int64_t time_ns, Value exits, Value failures, Ending latest);
  void forget_before(int64_t time_ns);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] int status() const { return latest_.status; }
  [[nodiscard]] Value count() const;
  [[nodiscard]] int64_t first_ns() const { return batches_.empty() ? 0 : batches_.front().time_ns; }
  [[nodiscard]] int64_t last_ns() const { return batches_.empty() ? 0 : batches_.back().time_ns; }
  // Whether the latest ended by a signal that only a fault in the program brings.
  [[nodiscard]] bool crashed() const;
  // Whether it fails again and again, and has not stopped doing so.
  [[nodiscard]] bool loops(int64_t now_ns) const;

 private:
  struct Batch {
    int64_t time_ns;
    Value failures;
  };

  [[nodiscard]] bool status_is_an_answer() const;

  std::string name_;
  std::deque<Batch> batches_;
  Ending latest_;
  Value in_a_row_ = 0;
};

}  // namespace kerntop
