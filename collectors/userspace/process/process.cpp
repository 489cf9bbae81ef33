#include "collectors/userspace/process/process.hpp"

#include <climits>

namespace kerntop {

std::string FileRequest::encode() const {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(static_cast<uint8_t>(kind));
  writer.number(place);
  writer.number(address);
  writer.text(name.substr(0, NAME_MAX));
  return bytes;
}

FileRequest FileRequest::decode(ByteReader& reader) {
  return {static_cast<Kind>(reader.at_most(static_cast<uint8_t>(Kind::perf_map))),
          static_cast<uint8_t>(reader.at_most(kPlaces - 1)), reader.number(), std::string(reader.text())};
}

}  // namespace kerntop
