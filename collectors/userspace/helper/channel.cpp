#include "collectors/userspace/helper/channel.hpp"

#include <sys/socket.h>

#include "base/bytes.hpp"

namespace kerntop {
namespace {

constexpr size_t kLengthBytes = 4;

// A message of one piece, with room for one descriptor.
struct Envelope {
  Envelope(void* bytes, size_t size) : piece{bytes, size} {
    header.msg_iov = &piece;
    header.msg_iovlen = 1;
    header.msg_control = control.data();
    header.msg_controllen = CMSG_LEN(sizeof(int));
  }

  iovec piece;
  alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(int))> control{};
  msghdr header{};
};

}  // namespace

std::pair<Fd, Fd> make_socket_pair(int type) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0)
    fail("cannot make a socket pair: {}", error_text(errno));
  return {Fd(ends[0]), Fd(ends[1])};
}

bool send_message(int socket, std::string_view bytes, int file) {
  Envelope envelope(const_cast<char*>(bytes.data()), bytes.size());
  const cmsghdr rights{CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS};
  std::memcpy(envelope.control.data(), &rights, sizeof rights);
  std::memcpy(envelope.control.data() + CMSG_LEN(0), &file, sizeof file);
  if (file < 0) envelope.header.msg_controllen = 0;
  return sendmsg(socket, &envelope.header, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

std::optional<Message> receive_message(int socket) {
  std::array<char, 512> bytes{};
  Envelope envelope(bytes.data(), bytes.size());
  ssize_t count = 0;
  do {
    count = recvmsg(socket, &envelope.header, MSG_CMSG_CLOEXEC);
  } while (count < 0 && errno == EINTR);
  if (count <= 0) return std::nullopt;
  Message message{{bytes.data(), static_cast<size_t>(count)}, Fd()};
  const cmsghdr* rights = CMSG_FIRSTHDR(&envelope.header);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS && rights->cmsg_len == CMSG_LEN(sizeof(int)))
    message.file = Fd(load<int>(CMSG_DATA(rights)));
  return message;
}

std::string read_to_end(int socket) {
  std::string bytes;
  std::array<char, 16384> block{};
  for (;;) {
    const ssize_t count = recv(socket, block.data(), block.size(), 0);
    if (count == 0) return bytes;
    if (count < 0 && errno != EINTR) fail("cannot read a request: {}", error_text(errno));
    if (count > 0) bytes.append(block.data(), static_cast<size_t>(count));
  }
}

void send_record(int socket, std::string_view record) {
  std::string bytes;
  ByteWriter(bytes).fixed(record.size(), kLengthBytes);
  write_all(socket, bytes.append(record));
}

std::vector<std::string> take_records(std::string& bytes) {
  std::vector<std::string> records;
  size_t used = 0;
  for (ByteReader reader(bytes); reader.left() >= kLengthBytes; used = bytes.size() - reader.left()) {
    const uint64_t length = reader.fixed(kLengthBytes);
    if (length > reader.left()) break;
    records.emplace_back(reader.take(length));
  }
  bytes.erase(0, used);
  return records;
}

}  // namespace kerntop
