#include "collectors/userspace/helper/job_messages.hpp"

#include "base/bytes.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

constexpr size_t kLongestTrouble = 256;

}  // namespace

std::string encode_job_order(const JobOrder& order) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(order.targets.size());
  for (const JobTarget& target : order.targets) {
    writer.number(static_cast<uint32_t>(target.pid));
    writer.number(static_cast<uint32_t>(target.tid));
  }
  writer.text(order.request);
  return bytes;
}

JobOrder decode_job_order(std::string_view bytes) {
  ByteReader reader(bytes);
  JobOrder order;
  order.targets.resize(reader.at_most(reader.left()));
  for (JobTarget& target : order.targets)
    target = {static_cast<int32_t>(reader.number()), static_cast<int32_t>(reader.number())};
  order.request = reader.text();
  return order;
}

std::string encode_job_reply(const JobReply& reply) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.text(reply.answer);
  writer.text(reply.trouble.substr(0, kLongestTrouble));
  writer.number(static_cast<uint64_t>(reply.cpu_ns));
  return bytes;
}

JobReply decode_job_reply(std::span<const std::string> records) {
  JobReply reply;
  for (const std::string& record : records) {
    ByteReader reader(record);
    const std::string_view answer = reader.text();
    const std::string_view trouble = reader.take(reader.at_most(kLongestTrouble));
    if (reply.answer.empty()) reply.answer = answer;
    // The last record is the job's own, which knows better why the parser failed.
    if (!trouble.empty()) reply.trouble = trouble;
    reply.cpu_ns = std::max(reply.cpu_ns, static_cast<int64_t>(reader.at_most(3600 * kSecond)));
  }
  return reply;
}

}  // namespace kerntop
