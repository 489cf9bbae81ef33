// The bytes that come from a parser, which another user's files may have subverted.
#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/job_messages.hpp"
#include "collectors/userspace/helper/memory_job.hpp"
#include "collectors/userspace/process/process.hpp"
#include "collectors/userspace/runtimes/go/messages.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace kerntop {
namespace {

void check_frames(const UserFrames& frames) {
  fuzz::require(frames.size() <= kMostUserFrames);
  for (const std::string& name : frames) fuzz::require(name.size() <= kLongestSymbol);
}

void decode_as_names(std::string_view answer) {
  const NameAnswer names = decode_name_answer(answer, 2, 1);
  fuzz::require(names.stacks.size() == 2 && names.variables.size() == 1);
  for (const UserFrames& frames : names.stacks) check_frames(frames);
}

void decode_as_goroutines(std::string_view answer) {
  for (const GoroutineGroup& group : decode_goroutines(answer).groups) {
    fuzz::require(group.count >= 0 && group.age_ns >= 0 && go_wait_words(group.wait) != nullptr);
    check_frames(group.frames);
  }
}

void decode_as_memory(std::string_view answer) { decode_memory_answer(answer); }

void decode_as_file_request(std::string_view message) {
  ByteReader reader(message);
  const FileRequest request = FileRequest::decode(reader);
  fuzz::require(request.place < FileRequest::kPlaces && request.kind <= FileRequest::Kind::perf_map);
}

void decode_as_stream(std::string_view bytes) {
  std::string stream(bytes);
  const JobReply reply = decode_job_reply(take_records(stream));
  fuzz::require(reply.cpu_ns >= 0 && reply.answer.size() + stream.size() <= bytes.size());
  decode_as_names(reply.answer);
}

}  // namespace
}  // namespace kerntop

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kerntop;  // NOLINT(google-build-using-namespace)
  for (const auto decode :
       {decode_as_stream, decode_as_names, decode_as_goroutines, decode_as_memory, decode_as_file_request}) {
    try {
      decode(fuzz::bytes_of(data, size));
    } catch (const Failure&) {
      // A refusal is the right answer to most inputs.
      continue;
    }
  }
  return 0;
}
