#include "collectors/probes/earlier_writes.hpp"
#include "model/device_names.hpp"
#include "tests/unit/blame/made_up_disks.hpp"

namespace kerntop::made_up {
namespace {

Task db() { return facts::task(11, 11, "db", "/db"); }
Task backup() { return facts::task(12, 12, "backup", "/cron"); }

DiskUse at_moments(DiskUse use, uint64_t moments) {
  use.moments = moments;
  return use;
}

DiskUse for_loop(Value milliseconds, Value bytes) {
  DiskUse use = requests(Task::all(unknown_label()), kSda, milliseconds, 8, bytes);
  use.owner_type = OWNER_LOOP;
  use.loop = kLoop;
  return use;
}

// Writeback of pages that were dirtied before kerntop started.
DiskUse earlier_write(uint64_t inode, Value bytes, const std::string& cgroup = "/cron") {
  DiskUse use = requests(Task::all(unknown_label()), kSda, 900, 8, bytes);
  use.task.cgroup = named_label(cgroup);
  use.owner_type = OWNER_CGROUP;
  use.inode = inode;
  return use;
}

std::shared_ptr<const std::vector<OpenFile>> open_files(std::vector<OpenFile> files) {
  return std::make_shared<const std::vector<OpenFile>>(std::move(files));
}

TEST_CASE("devices know their layers and the names that people use") {
  const Storage storage;
  const Disks& disks = *storage.disks;
  CHECK(disks.whole(kSda + 1) == kSda);
  CHECK((disks.compete(kVolume, kSibling) && disks.compete(kVolume, kSda) && !disks.compete(kVolume, kSdb)));
  CHECK((disks.lies_on(kVolume, kSda) && !disks.lies_on(kVolume, kSibling) && !disks.lies_on(kSda, kVolume)));
  CHECK(disks.label(kVolume)->name == "dm-0");
  CHECK(caption(*disks.label(kVolume)) == "my-vg/data (dm-0)");
  CHECK((usual_name(*disks.label(kSibling)) == "crypt-home" && usual_name(*disks.label(kSda)) == "sda"));
}

TEST_CASE("a wait for a disk goes to those who used it meanwhile") {
  Storage storage;
  DiskShares& shares =
      storage.second({.uses = {at_moments(requests(db(), kSda, 100), 0xff),
                               at_moments(requests(backup(), kVolume, 600), 0xffff),
                               at_moments(requests(facts::task(3, 3, "later"), kSda, 9000), 0xff00),
                               requests(facts::task(4, 4, "elsewhere"), kSdb, 9000)}});
  const std::vector<Charge> charges = shares.charges(db(), {.moments = 0xff});
  CHECK((percent_for(charges, "backup") == 75 && percent_for(charges, "db") == 25));
  // A reader that sent this disk nothing may be reading from the network.
  CHECK(percent_for(shares.charges(facts::task(5, 5, "nfs"), {WaitWords::Subject::page_read, kSda}),
                    "[unknown]") == 100);
}

TEST_CASE("a small request that queues behind large ones is less to blame than they are") {
  const auto share = [](Value bytes, disk_operation operation) {
    Storage storage;
    DiskShares& shares =
        storage.second({.uses = {requests(db(), kSda, 8000, 40, 163840),
                                 requests(backup(), kSda, 8000, 40, 40 * bytes, operation)}});
    return percent_for(shares.charges(db(), {}), "backup");
  };
  CHECK(share(4 * kMebibyte, DISK_WRITE) == 94);
  CHECK(share(kMebibyte / 4, DISK_WRITE) == 50);
  CHECK(share(4 * kMebibyte, DISK_DISCARD) == 50);
}

TEST_CASE("io.max gets the part of a wait that was not spent on the device") {
  const Task job = facts::task(1, 1, "job", "/batch/job");
  const Task outsider = facts::task(2, 2, "outsider", "/batched");
  Storage storage;
  DiskShares& shares = storage.second({.uses = {requests(job, kSda, 100), requests(outsider, kSda, 100)},
                                       .throttles = {{named_label("/batch"), kSda, false, kUnknown, 20}}});
  shares.note_waiting(job, kSecond);
  shares.note_waiting(outsider, kSecond);
  CHECK(percent_for(shares.charges(job, {}), "[io.max]") == 90);
  CHECK(percent_for(shares.charges(outsider, {}), "[io.max]") == 0);
}

TEST_CASE("a limit below a volume is the culprit, and what it holds back is nobody's rival") {
  for (const Culprit::Kind limit : {Culprit::Kind::io_max, Culprit::Kind::io_cost}) {
    Storage storage({{kSda, 110, kMebibyte, 110}, {kVolume, 10, 40960, 1000, 1}});
    DiskShares& shares = storage.second(
        {.uses = {requests(backup(), kVolume, 1000, 10, 40960, DISK_READ), requests(db(), kSibling, 100)},
         .throttles = {{named_label("/cron"), kSda, false, kUnknown, 10, 0, limit}}});
    shares.note_waiting(backup(), kSecond);
    const std::vector<Charge> charges = shares.charges(backup(), {});
    CHECK(percent_for(charges, Culprit{limit}.row_name()) == 99);
    CHECK((charges.back().culprit.cgroup->name == "/cron" && charges.back().device->name == "dm-0"));
    CHECK(percent_for(shares.charges(db(), {}), "backup") < 10);
  }
}

TEST_CASE("a limit on one volume is not that of its sibling") {
  Storage storage;
  DiskShares& shares = storage.second({.uses = {requests(backup(), kVolume, 100)},
                                       .throttles = {{named_label("/cron"), kSibling, true, kUnknown, 10}}});
  shares.note_waiting(backup(), kSecond);
  CHECK(percent_for(shares.charges(backup(), {}), "backup") == 100);
}

TEST_CASE("a RAID's resync is the culprit as far as it keeps the members busy") {
  const auto share = [](const char* action, const char* speed, Storage::Pace member) {
    Storage storage({member, {kArray, 10, 40960, 1000, 1}});
    storage.write("md0/md/sync_action", action);
    storage.write("md0/md/sync_speed", speed);
    return percent_for(storage.second({.uses = {requests(db(), kArray, 1000, 10, 40960)}}).charges(db(), {}),
                       fmt::format("[raid {} of md0]", action));
  };
  CHECK(share("resync", "8000", {kSdb, 130, 8 * kMebibyte, 16000, 16}) > 90);
  CHECK(share("check", "1000", {kSdb, 60, kMebibyte, 1050, 1}) < 10);
  CHECK(share("idle", "none", {kSdb, 130, 8 * kMebibyte, 16000, 16}) == 0);
}

TEST_CASE("a resync's large requests weigh as much as a process's") {
  Storage storage({{kSdb, 100, 100 * kMebibyte, 16000, 16}, {kArray, 50, 50 * kMebibyte, 8000, 1}});
  storage.write("md0/md/sync_action", "resync");
  storage.write("md0/md/sync_speed", "51200");
  DiskShares& shares = storage.second(
      {.uses = {requests(db(), kArray, 10, 1, 4096), requests(backup(), kArray, 8000, 50, 50 * kMebibyte)}});
  const std::vector<Charge> charges = shares.charges(db(), {});
  CHECK(percent_for(charges, "backup") > 20);
  CHECK(percent_for(charges, "[raid resync of md0]") == percent_for(charges, "backup"));
}

TEST_CASE("what a disk does beyond what its volumes ask for is their upkeep") {
  const auto share = [](Value volume_bytes) {
    Storage storage({{kSda, 130, 16 * kMebibyte, 16000, 16}, {kVolume, 10, volume_bytes, 1000, 1}});
    return percent_for(
        storage.second({.uses = {requests(db(), kVolume, 1000, 10, volume_bytes)}}).charges(db(), {}),
        "[upkeep sda]");
  };
  CHECK(share(40960) > 90);
  CHECK(share(8 * kMebibyte) == 0);
}

TEST_CASE("a wait that the work done does not explain is the disk's") {
  const auto share = [](Value count, Value bytes, Value in_flight, int seconds) {
    Storage storage({{kSda, count, bytes, 1000, in_flight}});
    long percent = 0;
    for (int second = 0; second < seconds; ++second) {
      DiskUse use = requests(db(), kSda, 1000, count, bytes);
      use.in_flight = in_flight;
      percent = percent_for(storage.second({.uses = {use}}).charges(db(), {}), "[disk sda]");
    }
    return percent;
  };
  CHECK(share(2, 8192, 1, 1) > 60);
  CHECK(share(100, 409600, 1, 3) == 0);
  CHECK(share(8, 8 * kMebibyte, 1, 3) == 0);
  // A deep queue may complete in bursts, but not never.
  CHECK(share(0, 0, 64, 3) == 0);
  CHECK(share(0, 0, 64, 8) == 100);
}

TEST_CASE("a journal's requests are those of the writers, and other kernel threads answer for their own") {
  Storage storage;
  const auto charges = [&](std::vector<DiskUse> uses) {
    uses.push_back(requests(db(), kSda, 100, 10, 40960));
    return storage.second({.uses = std::move(uses)}).charges(db(), {});
  };
  const DiskUse journal = requests(kernel_thread(5, "jbd2/sda-8"), kSda, 900, 20, 81920);
  CHECK(percent_for(charges({journal}), "db") == 100);
  CHECK(percent_for(charges({requests(kernel_thread(6, "ext4lazyinit"), kSda, 900)}), "ext4lazyinit") == 90);
  // Nobody has asked for that much.
  CHECK(percent_for(charges({requests(kernel_thread(7, "kworker/u4:1"), kSda, 900, 50, 99 * kMebibyte)}),
                    "kworker/u4:1") == 99);
  CHECK(percent_for(charges({journal, requests(backup(), kSda, 100, 8, 8 * kMebibyte)}), "backup") == 93);
  CHECK(percent_for(charges({journal}), "backup") == 0);
}

TEST_CASE("what btrfs's workers write is put down to those who dirtied its files, at a guess") {
  Storage storage;
  const std::vector<Charge> charges =
      storage
          .second({.uses = {requests(db(), kSda, 100, 10, 40960),
                            requests(kernel_thread(7, "kworker/u4:1"), kSda, 900, 64, 8 * kMebibyte)},
                   .dirtiers = {{backup(), true, ANY_BTRFS_DEVICE, 20 * kMebibyte}}})
          .charges(db(), {});
  CHECK((percent_for(charges, "backup") == 90 && !charges.at(1).culprit.label->flag("certain")));
}

TEST_CASE("a loop device's requests are those of its users, also when they come later") {
  Storage storage;
  const auto charges = [&](DiskBatch batch) {
    batch.uses.insert(batch.uses.end(), {for_loop(900, 8 * kMebibyte), requests(db(), kSda, 100)});
    return storage.second(std::move(batch)).charges(db(), {});
  };
  CHECK(percent_for(charges({}), "[disk loop0]") == 97);
  CHECK(percent_for(charges({.open_files = open_files({{1, {backup(), true, kLoop, 32 * kMebibyte}}})}),
                    "backup") == 97);
  storage.second({.uses = {requests(backup(), kLoop, 50, 32, 32 * kMebibyte)}});
  CHECK(percent_for(charges({}), "backup") == 97);
}

TEST_CASE("a user of a loop device waits behind those on the disk below") {
  Storage storage;
  DiskShares& shares = storage.second(
      {.uses = {requests(db(), kLoop, 500), for_loop(500, kMebibyte), requests(backup(), kSda, 9000)}});
  CHECK(percent_for(shares.charges(db(), {}), "backup") == 90);
}

TEST_CASE("a queue from before the start is not the victim's own") {
  Storage storage({{kVolume, 8, 8 * kMebibyte, 9000, 100}, {kSda, 8, 8 * kMebibyte, 9000, 100}});
  DiskUse own = requests(db(), kVolume, 1000, 0, 0);
  own.in_flight = 1;
  own.in_flight_bytes = 4096;
  CHECK(percent_for(storage.second({.uses = {own}}).charges(db(), {}), "[unknown]") == 99);
  const auto files =
      open_files({{1, {backup(), true, kVolume, 400 * kMebibyte}}, {2, {db(), true, kVolume, kMebibyte}}});
  CHECK(percent_for(storage.second({.uses = {own}, .open_files = files}).charges(db(), {}), "backup") == 99);
  // Nor need the victim have sent anything since.
  CHECK(percent_for(storage.second({.open_files = files}).charges(db(), {WaitWords::Subject::shared_write}),
                    "backup") == 100);
}

TEST_CASE("pages that were dirtied unseen go to who has the file open, or who goes on writing at that pace") {
  const Storage storage;
  const auto owner = [&](DiskUse use, std::vector<DiskWriter> dirtiers) {
    DiskBatch batch{.tick_ns = kSecond,
                    .uses = {std::move(use)},
                    .disks = storage.disks,
                    .dirtiers = std::move(dirtiers)};
    batch.open_files =
        open_files({{1, {facts::task(9, 9, "sh"), true, kSda}, 100}, {1, {backup(), true, kSda}, 999}});
    EarlierWrites().assign(batch);
    return batch.uses[0].task.process->name + (batch.uses[0].certain ? "" : "?");
  };
  CHECK(owner(earlier_write(1, 8 * kMebibyte), {}) == "backup");
  CHECK(owner(earlier_write(2, 8 * kMebibyte), {{backup(), true, kSda, 8 * kMebibyte}}) == "backup?");
  CHECK(owner(earlier_write(2, 8 * kMebibyte), {{backup(), true, kSda, kMebibyte}}) == "[unknown]");
  CHECK(owner(earlier_write(2, 8 * kMebibyte), {{backup(), true, kSdb, 8 * kMebibyte}}) == "[unknown]");
  CHECK(owner(earlier_write(2, 8 * kMebibyte), {{db(), true, kSda, 8 * kMebibyte}}) == "[unknown]");
}

}  // namespace
}  // namespace kerntop::made_up
