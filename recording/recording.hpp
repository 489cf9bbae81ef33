#pragma once

#include "recording/record_layout.hpp"

namespace kerntop {

// A recording on disk. Opening reads only the records' headers.
class Recording : public Archive {
 public:
  // Reads PATH.1 first if there is one. Throws Failure.
  Recording(const std::string& path, std::vector<SpecPtr> known);
  Recording(Fd file, std::vector<SpecPtr> known);

  [[nodiscard]] size_t size() const { return entries_.size(); }
  [[nodiscard]] const FrameSummary& summary(size_t index) const {
    return entries_[index].header.frame.summary;
  }
  // Null if the frame is damaged, which damage() then tells.
  FramePtr frame(size_t index, const std::string& only_tab = {});
  // What has been found wrong so far; empty if nothing has.
  [[nodiscard]] std::string damage() const;

 private:
  struct Entry {
    RecordHeader header;
    uint64_t offset;
    uint8_t file;
    bool damaged = false;
  };

  void add_file(Fd file);
  [[nodiscard]] uint32_t position(size_t index) const override {
    return entries_[index].header.frame.position;
  }
  PackedFrame fetch(size_t index) override;

  std::vector<Fd> files_;
  std::vector<Entry> entries_;
  uint64_t skipped_bytes_ = 0;
  size_t unreadable_frames_ = 0;
  bool cut_short_ = false;
};

}  // namespace kerntop
