#pragma once

#include "collectors/tabs/blame/verdicts.hpp"

// The parts that the tab's sentences are made of. All are raw bytes.
namespace kerntop::phrase {

// Such as "postgres 811 (shop/db-0)".
std::string victim(const Verdict& verdict);
// Such as "restic 4410 (backup.service)", "interrupts" or "cpu.max of 20ms per 100ms in cgroup /shop".
std::string culprit(const Verdict& verdict, const Guilt& guilt);
// Such as "waiting for a CPU" or "waiting for journal commit on nvme0n1".
std::string activity(const Verdict& verdict, const Guilt& guilt);
// Whether the culprit is a cgroup's limit.
bool is_limit(const Guilt& guilt);

}  // namespace kerntop::phrase
