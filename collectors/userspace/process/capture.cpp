#include "collectors/userspace/process/capture.hpp"

#include <sys/mman.h>

namespace kerntop {
namespace {

class RecordedMemory : public Memory {
 public:
  RecordedMemory(Memory& live, ByteRuns& into) : live_(live), into_(into) { live_.set_budget(SIZE_MAX); }

 private:
  std::string fetch(uint64_t address, size_t bytes) override {
    std::string found = live_.read(address, bytes);
    add_run(into_, address, found);
    return found;
  }

  Memory& live_;
  ByteRuns& into_;
};

class RecordedProcess : public Process {
 public:
  RecordedProcess(std::unique_ptr<Process> live, ProcessCapture::OneProcess& into)
      : live_(std::move(live)), into_(into), memory_(live_->memory(), into.memory) {}

  const Mappings& mappings() override {
    if (into_.maps.empty()) into_.maps = live_->mappings().text();
    return live_->mappings();
  }

  Memory& memory() override { return memory_; }

  Memory& file(const Mapping& mapping) override {
    return files_.try_emplace(mapping.path, live_->file(mapping), into_.files[mapping.path]).first->second;
  }

  Fd open(const FileRequest& request) override {
    Fd opened = live_->open(request);
    if (opened) into_.opened[request.encode()] = read_file(opened.path()).value_or("");
    return opened;
  }

 private:
  std::unique_ptr<Process> live_;
  ProcessCapture::OneProcess& into_;
  RecordedMemory memory_;
  std::map<std::string, RecordedMemory> files_;
};

class ReplayedProcess : public Process {
 public:
  explicit ReplayedProcess(const ProcessCapture::OneProcess& from)
      : from_(from), mappings_(from.maps), memory_(from.memory) {}

  const Mappings& mappings() override { return mappings_; }
  Memory& memory() override { return memory_; }

  Memory& file(const Mapping& mapping) override {
    const auto kept = from_.files.find(mapping.path);
    return files_.try_emplace(mapping.path, kept != from_.files.end() ? kept->second : nothing_)
        .first->second;
  }

  Fd open(const FileRequest& request) override {
    const auto kept = from_.opened.find(request.encode());
    if (kept == from_.opened.end()) return {};
    Fd copy(memfd_create("captured", MFD_CLOEXEC));
    return write_all(copy.get(), kept->second) == 0 ? std::move(copy) : Fd();
  }

 private:
  const ProcessCapture::OneProcess& from_;
  const ByteRuns nothing_;
  Mappings mappings_;
  CopiedMemory memory_;
  std::map<std::string, CopiedMemory> files_;
};

void write_runs(ByteWriter& writer, const ByteRuns& runs) {
  writer.number(runs.size());
  for (const auto& [address, bytes] : runs) {
    writer.number(address);
    writer.text(bytes);
  }
}

void read_runs(ByteReader& reader, ByteRuns& runs) {
  for (uint64_t left = reader.number(); left > 0; --left) {
    const uint64_t address = reader.at_most(INT64_MAX);
    add_run(runs, address, reader.text());
  }
}

}  // namespace

OpenProcess ProcessCapture::record(OpenProcess live) {
  return [this, live = std::move(live)](int32_t pid) -> std::unique_ptr<Process> {
    std::unique_ptr<Process> process = live(pid);
    return process ? std::make_unique<RecordedProcess>(std::move(process), processes[pid]) : nullptr;
  };
}

OpenProcess ProcessCapture::replay() const {
  return [this](int32_t pid) -> std::unique_ptr<Process> {
    const auto kept = processes.find(pid);
    return kept != processes.end() ? std::make_unique<ReplayedProcess>(kept->second) : nullptr;
  };
}

std::string ProcessCapture::encode() const {
  std::string bytes;
  ByteWriter writer(bytes);
  writer.text(request);
  for (const auto& [pid, process] : processes) {
    writer.number(static_cast<uint32_t>(pid));
    writer.text(process.maps);
    write_runs(writer, process.memory);
    writer.number(process.files.size());
    for (const auto& [path, runs] : process.files) {
      writer.text(path);
      write_runs(writer, runs);
    }
    writer.number(process.opened.size());
    for (const auto& [asked, whole] : process.opened) {
      writer.text(asked);
      writer.text(whole);
    }
  }
  return bytes;
}

ProcessCapture ProcessCapture::decode(std::string_view bytes) {
  ByteReader reader(bytes);
  ProcessCapture capture{std::string(reader.text())};
  while (reader.left() > 0) {
    OneProcess& process = capture.processes[static_cast<int32_t>(reader.at_most(INT32_MAX))];
    process.maps = reader.text();
    read_runs(reader, process.memory);
    for (uint64_t left = reader.number(); left > 0; --left) {
      ByteRuns& runs = process.files[std::string(reader.text())];
      read_runs(reader, runs);
    }
    for (uint64_t left = reader.number(); left > 0; --left) {
      std::string& whole = process.opened[std::string(reader.text())];
      whole = reader.text();
    }
  }
  return capture;
}

}  // namespace kerntop
