#pragma once

#include <string_view>

// The words of the `resources` tab, which its collector writes and the rules read. Recordings keep them.
// Each label of its level `concern` has the field `type`, and each of its facts says what a task has to do
// with it.
namespace kerntop {

namespace concern_type {
constexpr std::string_view kFill = "fill";  // something that is limited, and nearly used up
constexpr std::string_view kLogged = "logged";
constexpr std::string_view kFailures = "failures";
constexpr std::string_view kForks = "forks";
constexpr std::string_view kBusy = "busy";
constexpr std::string_view kLeak = "leak";
constexpr std::string_view kShortage = "shortage";
constexpr std::string_view kGrowth = "growth";  // of the process that is being explained
}  // namespace concern_type

namespace role {
constexpr std::string_view kVictim = "victim";
constexpr std::string_view kUser = "user";
constexpr std::string_view kKeeper = "keeper";  // of deleted files
constexpr std::string_view kStarter = "starter";
}  // namespace role

// The field `state` of a fill.
namespace fill_state {
constexpr std::string_view kRefusing = "refusing";
constexpr std::string_view kFull = "full";  // though nobody is known to ask for more
constexpr std::string_view kFilling = "filling";
constexpr std::string_view kHigh = "high";
}  // namespace fill_state

// The field `resource` of a fill.
namespace resource {
constexpr std::string_view kDescriptors = "descriptors";
constexpr std::string_view kMappings = "mappings";
constexpr std::string_view kBlocks = "blocks";
constexpr std::string_view kInodes = "inodes";
constexpr std::string_view kCgroupTasks = "cgroup_tasks";
constexpr std::string_view kUserTasks = "user_tasks";
constexpr std::string_view kThreads = "machine_tasks";
constexpr std::string_view kPids = "pids";
constexpr std::string_view kTcpPorts = "tcp_ports";
constexpr std::string_view kUdpPorts = "udp_ports";
constexpr std::string_view kInotifyInstances = "inotify_instances";
constexpr std::string_view kInotifyWatches = "inotify_watches";
constexpr std::string_view kOpenFiles = "open_files";
constexpr std::string_view kConnections = "tracked_connections";
constexpr std::string_view kNeighbours = "neighbours";
constexpr std::string_view kNeighbours6 = "neighbours6";
constexpr std::string_view kAsyncRequests = "async_requests";
constexpr std::string_view kTerminals = "terminals";
constexpr std::string_view kTcpMemory = "tcp_memory";
constexpr std::string_view kUdpMemory = "udp_memory";
constexpr std::string_view kOrphans = "orphans";
}  // namespace resource

// The field `event` of what was logged.
namespace logged {
constexpr std::string_view kOomKill = "oom_kill";
constexpr std::string_view kUndatedKills = "undated_kills";
constexpr std::string_view kCrash = "crash";
constexpr std::string_view kKernelCrash = "kernel_crash";
constexpr std::string_view kHungTask = "hung_task";
constexpr std::string_view kLockup = "lockup";
constexpr std::string_view kIoError = "io_error";
constexpr std::string_view kFileSystemError = "file_system_error";
constexpr std::string_view kReadOnly = "read_only";
constexpr std::string_view kTableFull = "table_full";  // its subject is a resource
}  // namespace logged

// The forms in which memory is held.
namespace held_as {
constexpr std::string_view kHeap = "heap";
constexpr std::string_view kPipes = "pipes";
constexpr std::string_view kSockets = "socket_queues";
constexpr std::string_view kShared = "shared";
constexpr std::string_view kSlab = "slab";
constexpr std::string_view kPageTables = "page_tables";
constexpr std::string_view kHugePages = "huge_pages";
constexpr std::string_view kKernel = "kernel";
}  // namespace held_as

}  // namespace kerntop
