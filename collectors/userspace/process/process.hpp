#pragma once

#include <functional>

#include "base/handles.hpp"
#include "collectors/userspace/process/mappings.hpp"
#include "collectors/userspace/process/memory.hpp"

namespace kerntop {

// How a parser, which can open nothing, asks for a file of a process.
struct FileRequest {
  enum class Kind : uint8_t {
    memory,
    page_map,
    mappings,
    mapped,
    by_build_id,
    by_debug_link,
    shared_by_dwz,
    perf_map
  };
  // A debug file is looked for in several places.
  static constexpr uint8_t kPlaces = 3;

  Kind kind = Kind::mapped;
  uint8_t place = 0;
  uint64_t address = 0;  // in a mapping of the file, or of the object that the debug file is for
  std::string name;      // the build id in hexadecimal, or the name that a link in the file gives

  [[nodiscard]] std::string encode() const;
  // Throws Failure.
  static FileRequest decode(ByteReader& reader);
};

// All that a parser can learn of one process: of a live one, or in a test, of a captured one.
class Process {
 public:
  Process() = default;
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  virtual ~Process() = default;

  virtual const Mappings& mappings() = 0;
  virtual Memory& memory() = 0;
  // The whole of a mapped file, by offset. It reads as empty if it cannot be opened.
  virtual Memory& file(const Mapping& mapping) = 0;
  // For libraries that want a descriptor. A capture has to keep such a file whole, so prefer file().
  virtual Fd open(const FileRequest& request) = 0;
};

// Gives one of a job's processes, or null if it has ended. Throws Failure if it may not be read.
using OpenProcess = std::function<std::unique_ptr<Process>(int32_t pid)>;
// Answers a request from what is in the processes. Throws Failure, with the reason why it cannot.
using ProcessParser = std::string (*)(std::string_view request, const OpenProcess& open_process);

}  // namespace kerntop
