#include "collectors/userspace/name_messages.hpp"

#include "base/bytes.hpp"
#include "base/units.hpp"

namespace kerntop {
namespace {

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

}  // namespace

std::string encode_name_request(const NameRequest& request) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(static_cast<uint32_t>(request.pid));
  writer.number(static_cast<uint32_t>(request.tid));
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
  request.tid = static_cast<int32_t>(reader.number());
  request.stacks.resize(reader.at_most(kMostPerErrand));
  for (UserStack& stack : request.stacks) {
    stack.tid = static_cast<int32_t>(reader.number());
    stack.runs = reader.number();
    stack.asleep = reader.number() != 0;
    std::memcpy(static_cast<void*>(&stack.registers), reader.take(sizeof(Registers)).data(),
                sizeof(Registers));
    stack.bytes = reader.text();
  }
  request.variables.resize(reader.at_most(kMostPerErrand));
  for (uint64_t& address : request.variables) address = reader.number();
  return request;
}

std::string encode_name_answer(const NameAnswer& answer) {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.number(answer.stacks.size());
  for (const UserFrames& frames : answer.stacks) write_names(writer, frames);
  write_names(writer, answer.variables);
  write_names(writer, {answer.trouble});
  writer.number(static_cast<uint64_t>(answer.cpu_ns));
  return bytes;
}

void decode_name_answer(std::string_view record, NameAnswer& into) {
  ByteReader reader(record);
  for (uint64_t left = reader.at_most(kMostPerErrand - into.stacks.size()); left > 0; --left)
    into.stacks.push_back(read_names(reader, kMostUserFrames));
  for (std::string& name : read_names(reader, kMostPerErrand - into.variables.size()))
    into.variables.push_back(std::move(name));
  for (std::string& trouble : read_names(reader, 1)) {
    if (into.trouble.empty()) into.trouble = std::move(trouble);
  }
  into.cpu_ns = std::max(into.cpu_ns, static_cast<int64_t>(reader.at_most(3600 * kSecond)));
}

}  // namespace kerntop
