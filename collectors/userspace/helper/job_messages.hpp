#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

// What every kind of job is sent, and what those that parse send back.
namespace kerntop {

struct JobTarget {
  int32_t pid = 0;
  int32_t tid = 0;  // any of its live threads
};

struct JobOrder {
  std::vector<JobTarget> targets;  // the only processes that its parser may read
  std::string request;
};

// Each record of a reply has some of these parts.
struct JobReply {
  std::string answer;
  std::string trouble;
  int64_t cpu_ns = 0;  // only in the last record
};

std::string encode_job_order(const JobOrder& order);
JobOrder decode_job_order(std::string_view bytes);
std::string encode_job_reply(const JobReply& reply);
// A parser that a file has subverted may have sent anything, so this throws Failure at whatever is amiss.
JobReply decode_job_reply(std::span<const std::string> records);

}  // namespace kerntop
