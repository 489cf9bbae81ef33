#include "collectors/userspace/process/live_process.hpp"

namespace kerntop {
namespace {

class LiveProcess : public Process {
 public:
  LiveProcess(Fd memory_file, Fd page_map, OpenFile open_file)
      : open_file_(std::move(open_file)),
        memory_(std::move(memory_file), std::move(page_map),
                [this](uint64_t address, size_t bytes) { return read_absent(address, bytes); }) {}

  const Mappings& mappings() override {
    constexpr size_t kBlockBytes = 64 << 10U;
    if (mappings_) return *mappings_;
    FileMemory maps(open({.kind = FileRequest::Kind::mappings}));
    std::string text;
    for (std::string block; !(block = maps.read(text.size(), kBlockBytes)).empty();) text += block;
    return mappings_.emplace(text);
  }

  Memory& memory() override { return memory_; }

  Memory& file(const Mapping& mapping) override {
    std::unique_ptr<Memory>& known = files_[{mapping.device, mapping.inode}];
    if (!known) known = std::make_unique<FileMemory>(open({.address = mapping.start}));
    return *known;
  }

  Fd open(const FileRequest& request) override { return open_file_(request); }

 private:
  std::string read_absent(uint64_t address, size_t bytes) {
    const Mapping* mapping = mappings().find(address);
    if (mapping == nullptr) return {};
    bytes = std::min(bytes, mapping->end - address);
    if (mapping->has_file()) return file(*mapping).read(address - mapping->start + mapping->offset, bytes);
    std::string zeros(bytes, '\0');
    return zeros;
  }

  OpenFile open_file_;
  LiveMemory memory_;
  std::optional<Mappings> mappings_;
  std::map<std::pair<uint64_t, uint64_t>, std::unique_ptr<Memory>> files_;
};

}  // namespace

std::unique_ptr<Process> open_live_process(OpenFile open_file) {
  Fd memory = open_file({.kind = FileRequest::Kind::memory});
  Fd page_map = memory ? open_file({.kind = FileRequest::Kind::page_map}) : Fd();
  if (!page_map) return nullptr;
  return std::make_unique<LiveProcess>(std::move(memory), std::move(page_map), std::move(open_file));
}

}  // namespace kerntop
