#include "collectors/machine/disks.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/handles.hpp"
#include "collectors/kernel/volume_name.hpp"

namespace kerntop {
namespace {

std::string line_of(const std::string& file) {
  std::string text = read_file(file).value_or("");
  if (text.ends_with('\n')) text.pop_back();
  return text;
}

uint32_t number_of(const std::string& folder) {
  const std::string text = line_of(folder + "/dev");
  return Disks::number(number_after(text, "").value_or(0),
                       number_after(text.substr(text.find(':') + 1), "").value_or(0));
}

// A partition's folder is a link into that of its disk.
std::string disk_folder(const std::string& folder) {
  return access((folder + "/partition").c_str(), F_OK) == 0 ? folder + "/.." : folder;
}

void find_layers(Disks::Disk& top) {
  constexpr size_t kMostDevices = 1024;
  std::vector<std::string> folders{top.folder};
  for (size_t index = 0; index < std::min(folders.size(), kMostDevices); ++index) {
    const std::string disk = disk_folder(folders[index]);
    const size_t known = folders.size();
    for (const std::string& lower : list_directory(disk + "/slaves")) {
      if (!lower.starts_with('.')) folders.push_back(fmt::format("{}/slaves/{}", disk, lower));
    }
    top.layers.push_back(number_of(disk));
    if (folders.size() == known) top.hardware.push_back(top.layers.back());
  }
  // Two volumes of one disk may lead down to it twice.
  std::ranges::sort(top.hardware);
  top.hardware.erase(std::unique(top.hardware.begin(), top.hardware.end()), top.hardware.end());
}

}  // namespace

LabelPtr Disks::label_at(std::string name, const std::string& folder) {
  // sysfs writes the slash of a name such as cciss/c0d0 as '!'.
  std::ranges::replace(name, '!', '/');
  const std::string mapped = name.starts_with("dm-") ? line_of(folder + "/dm/name") : "";
  if (mapped.empty()) return named_label(name);
  return named_label(name, {{"alias", volume_name(mapped, line_of(folder + "/dm/uuid"))}});
}

Disks::Disks(const std::string& folder) {
  FlatMap<bool> held;
  for (const std::string& name : list_directory(folder)) {
    Disk disk{.folder = fmt::format("{}/{}", folder, name)};
    disk.number = number_of(disk.folder);
    if (disk.number == 0) continue;
    disk.whole = number_of(disk_folder(disk.folder));
    disk.label = label_at(name, disk.folder);
    if (name.starts_with("loop")) disk.backing_file = line_of(disk.folder + "/loop/backing_file");
    disk.is_array = name.starts_with("md") && access((disk.folder + "/md").c_str(), F_OK) == 0;
    find_layers(disk);
    for (const uint32_t lower : std::span(disk.layers).subspan(1)) held[lower] = true;
    disks_.push_back(std::move(disk));
  }
  for (Disk& disk : disks_) disk.is_held = held[disk.number];
  std::ranges::sort(disks_, {}, &Disk::number);
}

const Disks::Disk* Disks::find(uint32_t device) const {
  const auto found = std::ranges::lower_bound(disks_, device, {}, &Disk::number);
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

uint32_t Disks::named(std::string_view name) const {
  const auto found = std::ranges::find_if(disks_, [&](const Disk& disk) { return disk.label->name == name; });
  return found != disks_.end() ? found->number : 0;
}

uint32_t Disks::loop_backed_by(std::string_view path) const {
  const auto found = std::ranges::find(disks_, path, &Disk::backing_file);
  return !path.empty() && found != disks_.end() ? found->number : 0;
}

std::vector<uint32_t> Disks::hardware_under(uint32_t device) const {
  const Disk* disk = find(device);
  return disk != nullptr ? disk->hardware : std::vector{device};
}

bool Disks::lies_on(uint32_t device, uint32_t lower) const {
  const Disk* disk = find(device);
  return device == lower || (disk != nullptr && std::ranges::find(disk->layers, lower) != disk->layers.end());
}

bool Disks::compete(uint32_t first, uint32_t second) const {
  if (first == second) return true;
  const Disk* one = find(first);
  const Disk* other = find(second);
  return one != nullptr && other != nullptr &&
         std::ranges::find_first_of(one->hardware, other->hardware) != one->hardware.end();
}

}  // namespace kerntop
