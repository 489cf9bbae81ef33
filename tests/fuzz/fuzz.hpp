#pragma once

#include <sys/mman.h>

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "base/handles.hpp"
#include "writers/writer.hpp"

// libFuzzer calls this with each input.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data,
                                      size_t size);  // NOLINT(readability-identifier-naming)

namespace kerntop::fuzz {

inline std::string_view bytes_of(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

inline void require(bool holds) {
  if (!holds) std::abort();
}

inline Fd file_with(std::string_view bytes) {
  Fd file(memfd_create("input", 0));
  require(write_all(file.get(), bytes) == 0);
  return file;
}

// Whatever a frame holds, no format may let a control character through.
inline void render(const Frame& frame) {
  for (const Format& format : formats()) {
    const auto writer = format.make({});
    require(writer->render(frame).find('\x1b') == std::string::npos);
    require((writer->preamble() + writer->postscript()).find('\x1b') == std::string::npos);
  }
}

}  // namespace kerntop::fuzz
