#pragma once

#include <atomic>
#include <exception>
#include <functional>
#include <memory>
#include <string_view>

#include "base/failure.hpp"

namespace kerntop {

// Whoever was reading the output has gone, which is no error.
struct OutputClosed : std::exception {};
// A failure after which no write can work again.
struct OutputBroken : Failure {
  using Failure::Failure;
};

// A file or a stream that bytes are written to. All errors throw Failure or OutputClosed.
class Destination {
 public:
  Destination() = default;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;
  virtual ~Destination() = default;

  // Returns false, having written nothing, if a new file has begun. The caller then writes again, with
  // whatever a file must begin with.
  bool write(std::string_view bytes);
  // When the write under way began, or 0. Safe from any thread.
  [[nodiscard]] int64_t blocked_since_ns() const { return writing_since_ns_; }

 private:
  virtual bool put(std::string_view bytes) = 0;

  std::atomic<int64_t> writing_since_ns_{0};
};

// Makes the destination, and does its writes, in a process of its own named kt-writer. A thread that waits
// for a frozen or dead disk cannot be ended, and would keep kerntop from exiting. Call before any thread
// starts. What `make` throws is thrown here or, if the disk is slow, by the first write.
std::unique_ptr<Destination> in_own_process(const std::function<std::unique_ptr<Destination>()>& make);

}  // namespace kerntop
