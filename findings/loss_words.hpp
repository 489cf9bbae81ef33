#pragma once

#include "findings/losses.hpp"

namespace kerntop {

Party culprit_party(const Inquiry& inquiry, const Share& share);
// Such as "restic 4410 (backup.service)", "interrupts" or "cpu.max of 20ms per 100ms in cgroup /shop".
std::string culprit_words(const Inquiry& inquiry, const Loss& loss, const Share& share);
// Such as "waiting for a CPU" or "waiting for journal commit on nvme0n1".
std::string activity_words(const Inquiry& inquiry, const Loss& loss, const Share& share);

}  // namespace kerntop
