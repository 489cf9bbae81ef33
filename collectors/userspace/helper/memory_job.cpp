#include "collectors/userspace/helper/memory_job.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>
#include <thread>

#include "base/bytes.hpp"
#include "collectors/userspace/helper/channel.hpp"
#include "collectors/userspace/helper/job.hpp"
#include "collectors/userspace/process/live_memory.hpp"
#include "collectors/userspace/process/proc_files.hpp"

namespace kerntop {
namespace {

std::vector<MemoryAsk> decode_memory_asks(std::string_view request) {
  std::vector<MemoryAsk> asks;
  for (ByteReader reader(request); reader.left() > 0;) {
    MemoryAsk& ask = asks.emplace_back();
    ask.pid = static_cast<int32_t>(reader.number());
    ask.tid = static_cast<int32_t>(reader.number());
    ask.addresses.resize(reader.at_most(reader.left()));
    for (uint64_t& address : ask.addresses) address = reader.number();
  }
  return asks;
}

void send_answer(int socket, const MemoryAnswer& answer) {
  std::string record;
  ByteWriter writer(record);
  writer.number(static_cast<uint32_t>(answer.pid));
  writer.number(static_cast<uint32_t>(answer.error));
  for (const std::string& piece : answer.pieces) writer.text(piece);
  send_record(socket, record);
}

MemoryAnswer read_command(const MemoryAsk& ask) {
  const Fd file(open(proc_path(ask.tid, "cmdline").c_str(), O_RDONLY | O_CLOEXEC));
  // What lies beyond the limit shows whether it was cut.
  std::string bytes(kCommandBytes + 2, '\0');
  const ssize_t count = file ? read(file.get(), bytes.data(), bytes.size()) : -1;
  if (count < 0) return {ask.pid, errno, {}};
  bytes.resize(static_cast<size_t>(count));
  return {ask.pid, 0, {bytes}};
}

MemoryAnswer read_pieces(const MemoryAsk& ask) {
  Fd file(open(proc_path(ask.tid, "mem").c_str(), O_RDONLY | O_CLOEXEC));
  Fd page_map(file ? open(proc_path(ask.tid, "pagemap").c_str(), O_RDONLY | O_CLOEXEC) : -1);
  MemoryAnswer answer{ask.pid, page_map ? 0 : errno, {}};
  LiveMemory memory(std::move(file), std::move(page_map));
  for (const uint64_t address : ask.addresses) answer.pieces.push_back(memory.read(address, kPieceBytes));
  return answer;
}

}  // namespace

std::string encode_memory_asks(std::span<const MemoryAsk> asks) {
  std::string request;
  ByteWriter writer(request);
  for (const MemoryAsk& ask : asks) {
    writer.number(static_cast<uint32_t>(ask.pid));
    writer.number(static_cast<uint32_t>(ask.tid));
    writer.number(ask.addresses.size());
    for (const uint64_t address : ask.addresses) writer.number(address);
  }
  return request;
}

MemoryAnswer decode_memory_answer(std::string_view record) {
  ByteReader reader(record);
  MemoryAnswer answer;
  answer.pid = static_cast<int32_t>(reader.number());
  answer.error = static_cast<int>(reader.number());
  while (reader.left() > 0) answer.pieces.emplace_back(reader.text());
  return answer;
}

// When one process holds a reader up, another reader goes on with the rest. Exiting ends those that hang.
void jobs::read_memory(Job& job) {
  constexpr size_t kMostReaders = 16;
  constexpr std::chrono::milliseconds kHeldUp(10);
  constexpr std::chrono::seconds kGivenUp(1);
  const std::vector<MemoryAsk> asks = decode_memory_asks(job.request());
  const int socket = job.socket();
  std::mutex mutex;
  std::condition_variable finished;
  size_t begun = 0;
  size_t done = 0;
  const auto work = [&] {
    for (std::unique_lock lock(mutex); begun < asks.size(); ++done) {
      const MemoryAsk& ask = asks[begun++];
      lock.unlock();
      const MemoryAnswer answer = ask.addresses.empty() ? read_command(ask) : read_pieces(ask);
      lock.lock();
      send_answer(socket, answer);
    }
    finished.notify_one();
  };

  std::unique_lock lock(mutex);
  const auto all_done = [&] { return done == asks.size(); };
  size_t readers = 0;
  try {
    for (; readers < kMostReaders && begun < asks.size(); ++readers) {
      std::thread(work).detach();
      for (size_t before = SIZE_MAX; std::exchange(before, done) != done;)
        finished.wait_for(lock, kHeldUp, all_done);
    }
  } catch (const std::system_error&) {
    // The readers that there are will have to do.
    if (readers == 0) {
      lock.unlock();
      work();
      lock.lock();
    }
  }
  finished.wait_for(lock, kGivenUp, all_done);
  for (; begun < asks.size(); ++begun) send_answer(socket, {asks[begun].pid, EAGAIN, {}});
  _exit(0);
}

}  // namespace kerntop
