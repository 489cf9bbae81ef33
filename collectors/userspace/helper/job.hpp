#pragma once

#include "collectors/userspace/helper/job_kinds.hpp"
#include "collectors/userspace/helper/job_messages.hpp"
#include "collectors/userspace/helper/target_files.hpp"

namespace kerntop {

// A job as its own process sees it. That process keeps kerntop's rights and opens files. What is in them is
// parsed by another process, which has none.
class Job {
 public:
  Job(JobOrder order, int socket) : order_(std::move(order)), socket_(socket) {}

  // Does the job, and sends the last record of its reply.
  void run(JobKind kind);

  [[nodiscard]] const std::string& request() const { return order_.request; }
  [[nodiscard]] int socket() const { return socket_; }
  // One of the targets, as OpenProcess gives it.
  std::unique_ptr<Process> open_process(int32_t pid);
  // Runs the parser in a confined process, which sends the answer. Throws Failure.
  void parse(ProcessParser parser, std::string_view parser_request);

 private:
  // Throws Failure if it is the process's memory, and that may not be read.
  Fd open_file(int32_t pid, const FileRequest& asked);
  // Returns whether the parser came to its end.
  bool serve_files(int parser_socket);

  JobOrder order_;
  int socket_;
  FileOpener opener_;
  std::map<int32_t, TargetFiles> files_;
  JobReply last_record_;
};

}  // namespace kerntop
