#include "collectors/userspace/symbols/name_messages.hpp"

#include "base/bytes.hpp"

namespace kerntop {

void write_names(ByteWriter& writer, const std::vector<std::string>& names) {
  writer.number(names.size());
  for (const std::string& name : names)
    writer.text(name.size() > kLongestSymbol ? name.substr(0, kLongestSymbol - 3) + "..." : name);
}

std::vector<std::string> read_names(ByteReader& reader, size_t most) {
  std::vector<std::string> names(reader.at_most(most));
  for (std::string& name : names) name = reader.take(reader.at_most(kLongestSymbol));
  return names;
}

std::string encode_name_request(const NameRequest& request) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(static_cast<uint32_t>(request.pid));
  writer.number(request.stacks.size());
  for (const UserStack& stack : request.stacks) {
    writer.number(static_cast<uint32_t>(stack.tid));
    writer.number(stack.runs);
    writer.number(stack.asleep ? 1 : 0);
    bytes.append(reinterpret_cast<const char*>(&stack.registers), sizeof stack.registers);
    writer.text(stack.bytes);
  }
  writer.number(request.variables.size());
  for (const uint64_t address : request.variables) writer.number(address);
  return bytes;
}

NameRequest decode_name_request(std::string_view bytes) {
  ByteReader reader(bytes);
  NameRequest request;
  request.pid = static_cast<int32_t>(reader.number());
  request.stacks.resize(reader.at_most(kMostPerJob));
  for (UserStack& stack : request.stacks) {
    stack.tid = static_cast<int32_t>(reader.number());
    stack.runs = reader.number();
    stack.asleep = reader.number() != 0;
    std::memcpy(static_cast<void*>(&stack.registers), reader.take(sizeof(Registers)).data(),
                sizeof(Registers));
    stack.bytes = reader.text();
  }
  request.variables.resize(reader.at_most(kMostPerJob));
  for (uint64_t& address : request.variables) address = reader.number();
  return request;
}

std::string encode_name_answer(const NameAnswer& answer) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(answer.stacks.size());
  for (const UserFrames& frames : answer.stacks) write_names(writer, frames);
  write_names(writer, answer.variables);
  return bytes;
}

NameAnswer decode_name_answer(std::string_view bytes, size_t stacks, size_t variables) {
  ByteReader reader(bytes);
  NameAnswer answer;
  answer.stacks.resize(reader.at_most(stacks));
  for (UserFrames& frames : answer.stacks) frames = read_names(reader, kMostUserFrames);
  answer.variables = read_names(reader, variables);
  if (answer.stacks.size() != stacks || answer.variables.size() != variables) fail("some names are missing");
  return answer;
}

}  // namespace kerntop
