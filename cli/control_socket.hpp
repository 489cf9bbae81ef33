#pragma once

#include "base/handles.hpp"

namespace kerntop {

// The background collector's socket, in a directory under /run that only its owner can enter.
// A client sends one byte, and reads the answer to its end. All errors throw Failure.
class ControlSocket {
 public:
  enum Request : char { kTotals = 't', kQuit = 'q' };

  // Refuses if another collector is running, and replaces the socket of one that has died.
  ControlSocket();
  ControlSocket(const ControlSocket&) = delete;
  ControlSocket& operator=(const ControlSocket&) = delete;
  ~ControlSocket();

  [[nodiscard]] int fd() const { return listener_.get(); }
  // A client and its request, unless it is another user's or sent none in time.
  [[nodiscard]] std::optional<std::pair<Fd, char>> accept() const;

  // A client that has gone, or does not read, gets no more.
  static void reply(const Fd& client, std::string_view answer);
  static std::string ask(Request request);

 private:
  Fd directory_;
  Fd listener_;
};

}  // namespace kerntop
