#include "cli/control_socket.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>

#include "base/failure.hpp"

namespace kerntop {
namespace {

constexpr const char* kDirectory = "/run/kerntop";
constexpr const char* kSocket = "control";
constexpr const char* kNotRunning =
    "no kerntop is collecting in the background; start one with kerntop --start";

// Whatever is done through this descriptor is out of other users' reach.
Fd open_directory() {
  Fd directory(open(kDirectory, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!directory && errno == ENOENT) throw Failure(kNotRunning);
  if (!directory && errno == EACCES) fail("no permission to use {}; run as root (sudo kerntop)", kDirectory);
  struct stat status {};
  if (!directory || fstat(directory.get(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & 077U) != 0) {
    fail("will not use {}: it must be a directory of this user's with mode 700; remove it", kDirectory);
  }
  return directory;
}

sockaddr_un address_in(const Fd& directory) {
  sockaddr_un address{AF_UNIX, {}};
  (directory.path() + "/" + kSocket).copy(address.sun_path, sizeof address.sun_path - 1);
  return address;
}

void limit_waits(const Fd& socket, time_t seconds) {
  const timeval limit{seconds, 0};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO})
    setsockopt(socket.get(), SOL_SOCKET, option, &limit, sizeof limit);
}

}  // namespace

ControlSocket::ControlSocket() {
  // An initramfs may lack /run.
  mkdir("/run", 0755);
  if (mkdir(kDirectory, 0700) != 0 && errno != EEXIST)
    fail("cannot make {}: {}; --start needs root and a writable /run", kDirectory, error_text(errno));
  directory_ = open_directory();
  // The lock goes with the process, so a socket found under it is stale.
  if (flock(directory_.get(), LOCK_EX | LOCK_NB) != 0)
    fail("a kerntop is already collecting in the background; use kerntop --print or kerntop --stop");
  unlinkat(directory_.get(), kSocket, 0);
  listener_ = Fd(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  const sockaddr_un address = address_in(directory_);
  if (!listener_ || bind(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      fchmodat(directory_.get(), kSocket, 0600, 0) != 0 || listen(fd(), 16) != 0) {
    fail("cannot listen on {}/{}: {}; is /proc mounted?", kDirectory, kSocket, error_text(errno));
  }
}

ControlSocket::~ControlSocket() {
  unlinkat(directory_.get(), kSocket, 0);
  rmdir(kDirectory);
}

std::optional<std::pair<Fd, char>> ControlSocket::accept() const {
  Fd client(accept4(fd(), nullptr, nullptr, SOCK_CLOEXEC));
  ucred peer{};
  socklen_t size = sizeof peer;
  if (!client || getsockopt(client.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 ||
      peer.uid != geteuid())
    return std::nullopt;
  limit_waits(client, 5);
  char request = 0;
  if (recv(client.get(), &request, 1, 0) != 1) return std::nullopt;
  return std::pair(std::move(client), request);
}

void ControlSocket::reply(const Fd& client, std::string_view answer) {
  for (ssize_t sent = 1; sent > 0 && !answer.empty();) {
    sent = send(client.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    if (sent > 0) answer.remove_prefix(static_cast<size_t>(sent));
  }
}

std::string ControlSocket::ask(Request request) {
  const Fd directory = open_directory();
  const Fd server(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_un address = address_in(directory);
  limit_waits(server, 30);
  if (connect(server.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    if (errno != ECONNREFUSED)
      throw Failure(errno == ENOENT ? kNotRunning
                                    : "cannot reach the background kerntop: " + error_text(errno));
    if (flock(directory.get(), LOCK_EX | LOCK_NB) == 0 && unlinkat(directory.get(), kSocket, 0) == 0)
      rmdir(kDirectory);
    fail("the background kerntop has died, and its totals with it; start another with kerntop --start");
  }
  const char byte = request;
  send(server.get(), &byte, 1, MSG_NOSIGNAL);
  std::string answer;
  std::array<char, 65536> block{};
  for (ssize_t count = 0; (count = recv(server.get(), block.data(), block.size(), 0)) != 0;) {
    if (count < 0 && errno != EINTR)
      fail("the background kerntop does not answer: {}", error_text(errno == EAGAIN ? ETIMEDOUT : errno));
    if (count > 0) answer.append(block.data(), static_cast<size_t>(count));
  }
  return answer;
}

}  // namespace kerntop
