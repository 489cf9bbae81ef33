#pragma once

#include "base/handles.hpp"

// What passes between kerntop and its helper processes, over Unix sockets.
namespace kerntop {

// `type` is SOCK_STREAM or SOCK_SEQPACKET. Throws Failure.
std::pair<Fd, Fd> make_socket_pair(int type);

struct Message {
  std::string bytes;
  Fd file;
};

// One short message, which must not be empty, with a descriptor unless `file` is negative. Never blocks.
bool send_message(int socket, std::string_view bytes, int file);
// Nothing once the other end is closed.
std::optional<Message> receive_message(int socket);

// A job's request is all that comes until the other end stops writing.
std::string read_to_end(int socket);
// A job's answer is a run of records, each after its length.
void send_record(int socket, std::string_view record);
// Removes the records that are complete from the front of `bytes`.
std::vector<std::string> take_records(std::string& bytes);

}  // namespace kerntop
