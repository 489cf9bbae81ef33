#include "collectors/probes/disks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/handles.hpp"

namespace kerntop {
namespace {

constexpr unsigned kMinorBits = 20;

uint32_t number_of(const std::string& folder) {
  const std::string text = read_file(folder + "/dev").value_or("");
  const int64_t major = number_after(text, "").value_or(0);
  const int64_t minor = number_after(text.substr(text.find(':') + 1), "").value_or(0);
  return static_cast<uint32_t>(major) << kMinorBits | static_cast<uint32_t>(minor);
}

// A partition's folder is a link into that of its disk.
std::string disk_folder(const std::string& folder) {
  return access((folder + "/partition").c_str(), F_OK) == 0 ? folder + "/.." : folder;
}

std::vector<uint32_t> hardware_under(const std::string& folder) {
  constexpr size_t kMostDevices = 1024;
  std::vector<uint32_t> hardware;
  std::vector<std::string> layers{folder};
  for (size_t index = 0; index < std::min(layers.size(), kMostDevices); ++index) {
    const std::string disk = disk_folder(layers[index]);
    const size_t known = layers.size();
    for (const std::string& lower : list_directory(disk + "/slaves")) {
      if (!lower.starts_with('.')) layers.push_back(fmt::format("{}/slaves/{}", disk, lower));
    }
    if (layers.size() == known) hardware.push_back(number_of(disk));
  }
  return hardware;
}

}  // namespace

Disks::Disks(const std::string& folder) {
  for (std::string name : list_directory(folder)) {
    const std::string path = fmt::format("{}/{}", folder, name);
    const uint32_t number = number_of(path);
    // sysfs writes the slash of a name such as cciss/c0d0 as '!'.
    std::replace(name.begin(), name.end(), '!', '/');
    if (number != 0)
      disks_.push_back({number, number_of(disk_folder(path)), named_label(name), hardware_under(path)});
  }
  std::sort(disks_.begin(), disks_.end(),
            [](const Disk& left, const Disk& right) { return left.number < right.number; });
}

const Disks::Disk* Disks::find(uint32_t device) const {
  const auto found = std::partition_point(disks_.begin(), disks_.end(),
                                          [&](const Disk& disk) { return disk.number < device; });
  return found != disks_.end() && found->number == device ? &*found : nullptr;
}

uint32_t Disks::whole(uint32_t device) const {
  const Disk* disk = find(device);
  return disk != nullptr ? disk->whole : device;
}

LabelPtr Disks::label(uint32_t device) const {
  if (const Disk* disk = find(device)) return disk->label;
  return named_label(fmt::format("{}:{}", device >> kMinorBits, device & ((1U << kMinorBits) - 1)));
}

bool Disks::compete(uint32_t first, uint32_t second) const {
  if (first == second) return true;
  const Disk* one = find(first);
  const Disk* other = find(second);
  return one != nullptr && other != nullptr &&
         std::find_first_of(one->hardware.begin(), one->hardware.end(), other->hardware.begin(),
                            other->hardware.end()) != one->hardware.end();
}

}  // namespace kerntop
