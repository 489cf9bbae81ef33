// I/O that device-mapper holds back: for a suspended device, a thin pool that is full, or a multipath device
// that has no path.
#include "collectors/waits/mechanisms/device_mapper.hpp"

#include <linux/magic.h>

#include "collectors/kernel/system_calls.hpp"
#include "collectors/kernel/volume_name.hpp"

namespace kerntop {
namespace {

// Null if it is no such device, or the module has no types.
KernelObject mapped_device_of(const KernelObject& device) {
  const KernelObject disk = device.follow("block_device.bd_disk");
  if (!disk.member("gendisk.disk_name").text().starts_with("dm-")) return device.memory().at(0);
  device.memory().source().notice_modules();
  const KernelObject mapped = disk.follow("gendisk.private_data");
  return mapped.follow("mapped_device.disk") == disk ? mapped : device.memory().at(0);
}

std::string mapped_name(const KernelObject& mapped) {
  const KernelObject cell = mapped.follow("mapped_device.interface_ptr");
  return volume_name(cell.follow("hash_cell.name").text(), cell.follow("hash_cell.uuid").text());
}

struct Hold {
  std::string device;
  std::string_view state;  // what follows "which"
};

std::optional<Hold> hold_of_target(const KernelObject& mapped, const KernelObject& target) {
  enum : uint64_t { kPoolOutOfDataSpace = 1, kQueueIfNoPath = 2 };
  const std::string type = target.follow("dm_target.type").follow("target_type.name").text();
  const KernelObject state = target.follow("dm_target.private");
  if (type == "thin") {
    const KernelObject pool = state.follow("thin_c.pool");
    if (pool.member("pool.pf").number("pool_features.mode") == kPoolOutOfDataSpace)
      return Hold{mapped_name(pool.follow("pool.pool_md")), "is a thin pool that is out of space"};
  }
  if (type == "multipath" && (state.number("multipath.flags") & kQueueIfNoPath) != 0 &&
      state.number("multipath.nr_valid_paths") == 0)
    return Hold{mapped_name(mapped), "has no path left"};
  return std::nullopt;
}

std::optional<Hold> find_hold(const KernelObject& device) {
  constexpr size_t kMostDevices = 64;
  constexpr uint64_t kBlocksIo = 1;
  std::vector<KernelObject> devices{device};
  for (size_t index = 0; index < std::min(devices.size(), kMostDevices); ++index) {
    const KernelObject mapped = mapped_device_of(devices[index]);
    if (!mapped) continue;
    if ((mapped.number("mapped_device.flags") & kBlocksIo) != 0)
      return Hold{mapped_name(mapped), "is suspended"};
    // Thin and multipath devices have one target.
    if (auto hold = hold_of_target(mapped, mapped.follow("mapped_device.map").follow("dm_table.targets")))
      return hold;
    for (const KernelObject& below :
         device.memory().list(mapped.member("mapped_device.table_devices"), "table_device.list"))
      devices.push_back(below.member("table_device.dm_dev").follow("dm_dev.bdev"));
  }
  return std::nullopt;
}

}  // namespace

// Until Linux 5.11, the kernel's name was that of a partition, which was a structure of its own.
std::string block_device_name(const KernelObject& device) {
  if (std::string name = mapped_name(mapped_device_of(device)); !name.empty()) return name;
  const KernelObject named = device.memory().has("block_device.bd_device")
                                 ? device.member("block_device.bd_device")
                                 : device.follow("block_device.bd_part").member("hd_struct.__dev");
  return named.member("device.kobj").follow("kobject.name").text();
}

KernelObject device_under(const KernelObject& inode) {
  const KernelObject super_block = inode.follow("inode.i_sb");
  return super_block.number("super_block.s_magic") == BDEVFS_MAGIC
             ? inode.container("bdev_inode.vfs_inode").member("bdev_inode.bdev")
             : super_block.follow("super_block.s_bdev");
}

std::optional<Wait> wait_for_held_device(Sleeper& sleeper, const KernelObject& device, bool certain) {
  const std::optional<Hold> hold = find_hold(device);
  if (!hold || hold->device.empty()) return std::nullopt;
  Wait wait = named_wait(device, waits::held_device, hold->device);
  wait.object = mix(wait.object, certain ? 1 : 0);
  wait.phrase = fmt::format("for the device {}, which {}", hold->device, hold->state);
  wait.confirm = "dmsetup info -c; dmsetup status";
  wait.in_fault = sleeper.is(THREAD_IN_FAULT);
  wait.look = [device, certain](Lookups&) {
    const std::optional<Hold> still = find_hold(device);
    return still ? Holding{.certain = certain, .culprit = {Culprit::Kind::held_device, still->device}}
                 : Holding{};
  };
  return wait;
}

// For the waits that name no device, such as XFS's for its buffers. An inode on the stack may be left from an
// earlier call.
std::optional<Wait> device_mapper_wait(Sleeper& sleeper) {
  sleeper.memory.source().notice_modules();
  if (!sleeper.memory.has("mapped_device")) return std::nullopt;
  const KnownCall* call = known_call(sleeper.record.syscall);
  if (call != nullptr && call->first_argument == KnownCall::Argument::descriptor) {
    const KernelObject inode = sleeper.file_argument(0).follow("file.f_mapping").follow("address_space.host");
    return wait_for_held_device(sleeper, device_under(inode));
  }
  for (const KernelObject& inode : sleeper.inodes_on_stack()) {
    if (auto wait = wait_for_held_device(sleeper, device_under(inode), false)) return wait;
  }
  return std::nullopt;
}

}  // namespace kerntop
