#pragma once

#include "collectors/userspace/process/process.hpp"

namespace kerntop {

class Job;

enum class JobKind : uint8_t {
#define KERNTOP_JOB(name) name,
#define KERNTOP_PARSER(name) name,
#include "collectors/userspace/helper/jobs.def"
#undef KERNTOP_JOB
#undef KERNTOP_PARSER
};

#define KERNTOP_JOB(name) \
  namespace jobs {        \
  void name(Job& job);    \
  }
#define KERNTOP_PARSER(name)                                                   \
  namespace parsers {                                                          \
  std::string name(std::string_view request, const OpenProcess& open_process); \
  }
#include "collectors/userspace/helper/jobs.def"
#undef KERNTOP_JOB
#undef KERNTOP_PARSER

}  // namespace kerntop
