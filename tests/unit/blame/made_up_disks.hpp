#pragma once

#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "collectors/tabs/blame/disk_shares.hpp"
#include "tests/unit/facts.hpp"
#include "tests/unit/test.hpp"

// Block devices, their requests and their counts, made by hand.
namespace kerntop::made_up {

constexpr uint32_t kSda = Disks::number(8, 0);
constexpr uint32_t kSdb = Disks::number(8, 16);
constexpr uint32_t kVolume = Disks::number(254, 0);   // dm-0, which is my-vg/data on sda1
constexpr uint32_t kSibling = Disks::number(254, 1);  // dm-1, beside it
constexpr uint32_t kArray = Disks::number(9, 0);      // md0, on sdb
constexpr uint32_t kLoop = Disks::number(7, 0);       // loop0, on the file /images/one
constexpr Value kMebibyte = 1 << 20;

inline Task kernel_thread(int32_t pid, const std::string& name) {
  Task task = facts::task(pid, pid, name);
  auto process = std::make_shared<Label>(*task.process);
  process->fields.push_back({"ppid", int64_t{2}});
  task.process = process;
  return task;
}

// Requests that were on the device for that many milliseconds in all.
inline DiskUse requests(const Task& task, uint32_t device, Value milliseconds, Value count = 100,
                        Value bytes = kMebibyte, disk_operation operation = DISK_WRITE) {
  return {.task = task,
          .owner_type = task.process->field<int64_t>("ppid") != nullptr ? OWNER_KERNEL_THREAD : OWNER_TASK,
          .device = device,
          .operation = operation,
          .requests = count,
          .bytes = bytes,
          .on_device_ns = milliseconds * kMillisecond,
          .busy_ns = std::min(milliseconds * kMillisecond, kSecond),
          .moments = UINT64_MAX};
}

inline long percent_for(const std::vector<Charge>& charges, const std::string& culprit) {
  double weight = 0;
  for (const Charge& charge : charges) weight += charge.culprit.label->name == culprit ? charge.weight : 0;
  return std::lround(weight * 100);
}

class Storage {
 public:
  // What a device does in each second, by /proc/diskstats.
  struct Pace {
    uint32_t device = 0;
    Value requests = 0;
    Value bytes = 0;
    Value wait_ms = 0;
    Value in_flight = 0;
  };

  explicit Storage(std::vector<Pace> paces = {}) : paces_(std::move(paces)) {
    REQUIRE(mkdtemp(root_.data()) != nullptr);
    add_device("sda", "8:0");
    add_device("sda/sda1", "8:1");
    add_device("sdb", "8:16");
    add_device("dm-0", "254:0", "sda/sda1");
    add_device("dm-1", "254:1", "sda/sda1");
    add_device("md0", "9:0", "sdb");
    add_device("loop0", "7:0");
    write("sda/sda1/partition", "1");
    write("dm-0/dm/name", "my--vg-data");
    write("dm-0/dm/uuid", "LVM-abc");
    write("dm-1/dm/name", "crypt-home");
    write("md0/md/sync_speed", "none");
    write("loop0/loop/backing_file", "/images/one");
    disks = std::make_shared<Disks>(root_ + "/class");
    second({});
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    std::error_code ignored;
    std::filesystem::remove_all(root_, ignored);
  }

  void write(const std::string& file, const std::string& line) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + "/" + file).parent_path());
    std::ofstream(root_ + "/" + file) << line << '\n';
  }

  // Lets a second pass, with the batch's requests in it.
  DiskShares& second(DiskBatch batch) {
    ++seconds_;
    std::string diskstats;
    for (const Pace& pace : paces_) {
      diskstats += fmt::format(" {} {} name 0 0 0 0 {} 0 {} {} {} 0 0 0 0 0 0 0 0\n", pace.device >> 20U,
                               pace.device & 0xffU, pace.requests * seconds_, pace.bytes / 512 * seconds_,
                               pace.wait_ms * seconds_, pace.in_flight);
    }
    loads_.update(seconds_ * kSecond, diskstats, *disks);
    batch.tick_ns = seconds_ * kSecond;
    batch.interval_ns = kSecond;
    batch.disks = disks;
    users_.update({std::make_shared<DiskBatch>(std::move(batch))}, loads_);
    return shares_.emplace(users_, loads_);
  }

  std::shared_ptr<const Disks> disks;

 private:
  void add_device(const std::filesystem::path& path, const char* number, const char* lower = nullptr) const {
    namespace fs = std::filesystem;
    const fs::path root = root_;
    write(path / "dev", number);
    fs::create_directories(root / path / "slaves");
    fs::create_directories(root / "class");
    if (lower != nullptr) fs::create_symlink(root / lower, root / path / "slaves" / "lower");
    fs::create_symlink(root / path, root / "class" / path.filename());
  }

  std::string root_ = std::filesystem::temp_directory_path() / "kerntop-disks-XXXXXX";
  std::vector<Pace> paces_;
  Value seconds_ = 0;
  DiskLoads loads_;
  DiskUsers users_;
  std::optional<DiskShares> shares_;
};

}  // namespace kerntop::made_up
