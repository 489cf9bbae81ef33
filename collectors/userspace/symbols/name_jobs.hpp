#pragma once

#include "collectors/userspace/helper/process_jobs.hpp"
#include "collectors/userspace/symbols/name_messages.hpp"

namespace kerntop {

class NameJobs : public ProcessJobs {
 public:
  explicit NameJobs(Helpers& helpers) : ProcessJobs(helpers, JobKind::name_code) {}

  // Like send(). `tid` is any live thread of the process.
  void ask(int32_t tid, const NameRequest& request, std::function<void(NameAnswer&)> done) {
    send({{{request.pid, tid}}, encode_name_request(request)},
         [done = std::move(done), stacks = request.stacks.size(),
          variables = request.variables.size()](std::string_view bytes) {
           NameAnswer answer = decode_name_answer(bytes, stacks, variables);
           done(answer);
         });
  }
};

}  // namespace kerntop
