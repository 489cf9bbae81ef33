#include <numeric>
#include <random>

#include "collectors/resources/memory_map.hpp"
#include "collectors/resources/port_tally.hpp"
#include "tests/unit/test.hpp"

namespace kerntop {
namespace {

std::vector<LogEvent> events_in(const std::vector<std::string>& lines, int priority = 3) {
  LogEvents reader;
  std::vector<LogEvent> events;
  for (const std::string& line : lines) {
    const auto record =
        LogRecord::parse(fmt::format("{},1,5000000,-;{}\n SUBSYSTEM=block\n", priority, line));
    if (auto event = record ? reader.read(*record) : std::nullopt) events.push_back(std::move(*event));
  }
  return events;
}

std::string kill_line(int pid, const std::string& name) {
  return fmt::format(
      "Memory cgroup out of memory: Killed process {} ({}) total-vm:9000kB, anon-rss:2000kB, file-rss:40kB, "
      "shmem-rss:8kB, UID:0",
      pid, name);
}

std::vector<std::string> paths_of(const std::string& mountinfo) {
  std::vector<std::string> paths;
  for (const Mount& mount : measurable_mounts(mountinfo)) paths.push_back(mount.path);
  return paths;
}

}  // namespace

TEST_CASE("the log gives each kill of a group once, with the limit") {
  const std::string summary =
      "oom-kill:constraint=CONSTRAINT_MEMCG,nodemask=(null),cpuset=/,mems_allowed=0,oom_memcg=/shop,"
      "task_memcg=/shop/db,task=a,pid=1 (b),pid=40,uid=0";
  const auto kills =
      events_in({"memory: usage 65536kB, limit 65536kB, failcnt 18", summary, kill_line(40, "a,pid=1 (b)"),
                 "Tasks in /shop are going to be killed due to memory.oom.group set", kill_line(41, "helper"),
                 kill_line(40, "a,pid=1 (b)")});
  REQUIRE(kills.size() == 2);
  CHECK(std::tie(kills[0].subject, kills[0].pid, kills[0].cgroup) ==
        std::tuple("a,pid=1 (b)", 40, "/shop/db"));
  CHECK(std::tie(kills[0].amount, kills[0].time_ns) == std::tuple(2048 * 1024, 5 * kSecond));
  CHECK(std::tie(kills[1].pid, kills[1].limit_cgroup, kills[1].limit_bytes) ==
        std::tuple(41, "/shop", 64 << 20));
  CHECK(std::pair(kills[0].leader_pid, kills[1].leader_pid) == std::pair(0, 40));
}

TEST_CASE("the log says what a kill was for") {
  const auto [constraint, detail] = GENERATE(table<std::string, std::string>(
      {{"NONE", "machine"}, {"CPUSET", "cpuset"}, {"MEMORY_POLICY", "mempolicy"}}));
  const auto kills =
      events_in({"oom-kill:constraint=CONSTRAINT_" + constraint + ",task_memcg=/a,task=b,pid=4,uid=0",
                 "Out of memory: Killed process 4 (b) total-vm:9kB, anon-rss:9kB"});
  CHECK(kills.at(0).detail == detail);
}

TEST_CASE("the log gives crashes, hangs and errors") {
  const auto [line, kind, subject] = GENERATE(table<std::string, std::string_view, std::string>(
      {{"web[1][702]: segfault at 0 ip 000055 sp 00007f error 6 in libc.so.6[7f+1000]", logged::kCrash,
        "web[1]"},
       {"traps: caf\\xc3\\xa9[9] trap divide error ip:55 sp:7f error:0 in a.out[55+1000]", logged::kCrash,
        "caf\xc3\xa9"},
       {"INFO: task kworker/0:1:23 blocked for more than 122 seconds.", logged::kHungTask, "kworker/0:1"},
       {"watchdog: BUG: soft lockup - CPU#1 stuck for 22s! [spin:77]", logged::kLockup, "spin"},
       {"blk_update_request: critical medium error, dev sda, sector 8 op 0x0:(READ)", logged::kIoError,
        "sda"},
       {"Buffer I/O error on dev dm-0, logical block 1, lost async page write", logged::kIoError, "dm-0"},
       {"EXT4-fs error (device vdb): ext4_lookup:1855: inode #2: comm ls: deleted inode",
        logged::kFileSystemError, "vdb"},
       {"BTRFS info (device sdb: state E): forced readonly", logged::kReadOnly, "sdb"},
       {"nf_conntrack: nf_conntrack: table full, dropping packet", logged::kTableFull, "tracked_connections"},
       // A task that names itself after another trouble only crashes.
       {"INFO: task x:1 [5]: segfault at 0 ip 1 sp 2 error 4 in  blocked for more than 9[1+1]",
        logged::kCrash, "INFO: task x:1 "},
       {"EXT4-fs (vda): [5]: segfault at 0 ip 1 sp 2 error 4", logged::kCrash, "EXT4-fs (vda): "}}));
  const auto events = events_in({line});
  REQUIRE(events.size() == 1);
  CHECK(std::tie(events[0].kind, events[0].subject) == std::tie(kind, subject));
  CHECK(events_in({line}, 11).empty());
}

TEST_CASE("harmless lines of the log give nothing, and cut ones do no harm") {
  CHECK(events_in({"I/O error, dev fd0, sector 0 op 0x0:(READ)",
                   "operation not supported error, dev loop0, sector 8",
                   "EXT4-fs (vda): mounted filesystem with ordered data mode",
                   "audit: comm=\"Out of memory: Killed process 1\""})
            .empty());
  for (const std::string& line :
       {kill_line(4, "a"), std::string("oom-kill:constraint=CONSTRAINT_MEMCG,task_memcg=/a,task=b,pid=4"),
        std::string("watchdog: BUG: soft lockup - [a:1]"), std::string("XFS (a): log I/O error \\x4")}) {
    for (size_t length = 0; length < line.size(); ++length)
      CHECK_NOTHROW(events_in({line.substr(0, length)}));
  }
}

TEST_CASE("only local, writable and visible file systems are measured") {
  CHECK(paths_of("1 0 8:1 / / rw - ext4 /dev/sda1 rw\n"
                 "2 1 8:1 /srv /bound rw - ext4 /dev/sda1 rw\n"
                 "3 1 7:0 / /snap ro - squashfs /dev/loop0 ro\n"
                 "4 1 0:40 / /nfs rw - nfs4 server:/ rw\n"
                 "5 4 8:2 / /nfs/disk rw - xfs /dev/sda2 rw\n"
                 "6 1 8:3 / /my\\040data rw shared:1 - xfs /dev/sda3 rw\n"
                 "7 1 8:4 / /covered rw - ext4 /dev/sda4 rw\n"
                 "8 7 0:41 / /covered rw - fuse.sshfs host: rw\n"
                 "9 1 8:5 / /nfs/hidden rw - ext4 /dev/sda5 rw\n"
                 "10 1 8:6 / /image ro - ext4 /dev/sda6 ro\n") == std::vector<std::string>{"/", "/my data"});
}

TEST_CASE("ports run out for one destination") {
  PortTally tally(0x100, 0x1ff);
  tally.add("  sl  local_address rem_address   st tx_queue rx_queue");
  for (int port = 0x100; port < 0x110; ++port) {
    tally.add(fmt::format("1: 0100007F:{:04X} 0200007F:1F90 {} 0:0", port, port % 4 == 0 ? "01" : "06"));
    tally.add(fmt::format("1: 0100007F:{:04X} 0300007F:{:04X} 01 0:0", port + 8, port));
    tally.add(fmt::format("1: 0100007F:0050 0400007F:{:04X} 01 0:0", port));
  }
  const PortTally::Use use = tally.busiest();
  CHECK(std::tie(use.ports, use.waiting, use.destination) == std::tuple(16, 12, "127.0.0.2:8080"));
  CHECK(tally.distinct_ports() == 24);
}

TEST_CASE("what processes share counts once, and a pipe for its reader") {
  OpenFilesTally tally;
  for (const uint64_t process : {1U, 2U, 3U}) {
    tally.add(
        {process, 100, 4096, 0, 0, 3, DESCRIPTOR_PIPE, process == 1 ? uint32_t{DESCRIPTOR_WRITES} : 0U});
    tally.add({process, 101, 500, 0, 0, 4, DESCRIPTOR_OTHER_SOCKET, 0});
    tally.add({process, 102, 9000, 9000, 7, 5, DESCRIPTOR_FILE, DESCRIPTOR_DELETED | DESCRIPTOR_IN_MEMORY});
  }
  const OpenFiles open = tally.finish(nullptr);
  CHECK(std::tie(open.pipe_bytes, open.socket_bytes) == std::tuple(4096, 500));
  CHECK(std::tie(open.of(2)->pipe_bytes, open.of(1)->shared_bytes, open.of(2)->shared_bytes) ==
        std::tuple(4096, 9000, 0));
}

TEST_CASE("the parts of memory, and their holders, add up whatever the kernel says") {
  std::mt19937 random(3);
  for (int round = 0; round < 200; ++round) {
    std::string meminfo = "MemTotal: 1000000 kB\n";
    for (const char* key :
         {"MemFree", "Cached", "Shmem", "AnonPages", "Slab", "PageTables", "VmallocUsed", "Hugetlb"})
      meminfo += fmt::format("{}: {} kB\n", key, random() % 140'000);
    const QueuedBytes queued{static_cast<Value>(random() % 900'000'000), 0};
    const MemoryParts parts(meminfo, "TCP: inuse 1 orphan 0 tw 0 alloc 1 mem 25\n", queued);
    Value sum = 0;
    for (size_t part = 0; part < MemoryParts::kParts; ++part) {
      std::vector<MemoryShare> claims(
          random() % 50, {part, {}, named_label("holder"), static_cast<Value>(random() % 20'000'000)});
      for (const MemoryShare& share : fit_shares(part, parts[part], std::move(claims))) {
        CHECK(share.bytes >= 0);
        sum += share.bytes;
      }
    }
    CHECK(sum == 1'024'000'000);
  }
}

TEST_CASE("kernel memory goes to caches and modules") {
  const auto caches = slab_caches(
      "slabinfo - version: 2.1\n"
      "dentry 10 21 192 21 1 : tunables 0 0 0 : slabdata 5 5 0\n"
      "kmalloc-8k 4 4 8192 4 8 : tunables 0 0 0 : slabdata 3 3 0\n");
  REQUIRE(caches.size() == 2);
  CHECK(std::tie(caches[0].name, caches[0].bytes) == std::tuple("kmalloc-8k", 24 * page_bytes()));
  const auto owners = vmalloc_owners(
      "0x1-0x2 8192 grab+0x1/0x8 [zfs] pages=7 vmalloc N0=7\n"
      "0x3-0x4 8192 other+0x1/0x8 [zfs] pages=2 vmalloc N0=2\n"
      "0x5-0x6 20480 copy_process+0x1/0x8 pages=4 vmalloc\n"
      "0x7-0x8 999999 pci_iomap+0x1/0x8 phys=0xfe ioremap\n");
  REQUIRE(owners.size() == 2);
  CHECK(std::tie(owners[0].name, owners[0].bytes, owners[1].name) ==
        std::tuple("module zfs", 9 * page_bytes(), "copy_process"));
}

}  // namespace kerntop
