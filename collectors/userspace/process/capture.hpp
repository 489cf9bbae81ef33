#pragma once

#include "collectors/userspace/process/process.hpp"

namespace kerntop {

// What a parser was asked, and only those bytes of its processes that it read, so that a test can run it
// again without them.
struct ProcessCapture {
  struct OneProcess {
    std::string maps;
    ByteRuns memory;
    std::map<std::string, ByteRuns> files;      // by path
    std::map<std::string, std::string> opened;  // whole files, by their encoded requests
  };

  std::string request;
  std::map<int32_t, OneProcess> processes;

  // Passes reads on to the live processes, and keeps what they give. The capture must outlive the result.
  OpenProcess record(OpenProcess live);
  // Likewise. What was not read then cannot be read now.
  [[nodiscard]] OpenProcess replay() const;

  [[nodiscard]] std::string encode() const;
  // Throws Failure.
  static ProcessCapture decode(std::string_view bytes);
};

}  // namespace kerntop
